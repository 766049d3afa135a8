"""Damaged and rearranged files: we read what protobuf reads, and refuse the rest cleanly."""

import contextlib

import onnx
import pytest
from builders import everywhere_model, record
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

import onnx_io
from onnx_io import OnnxIOError
from onnx_io._validation.check import find_problems

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)

PROTO, ARRAYS = everywhere_model(4100)
SEED = PROTO.SerializeToString()
# The framing lies around the tensors' data; a change inside the data would test little.
EDGES = sorted({SEED.find(array.tobytes()) for array in ARRAYS.values()} | {40, len(SEED)})
positions = st.builds(int.__sub__, st.sampled_from(EDGES), st.integers(0, 40))
mutations = st.lists(st.tuples(positions, st.integers(0, 1), st.binary(max_size=2)), max_size=3)

payloads = st.sampled_from([b"", b"\x01" * 8, b"\x01" * 16_376, b"\x01" * 16_384, b"\x02" * 20_000])
data_records = st.builds(record, st.sampled_from([4, 5, 6, 7, 9, 10, 11, 99]), payloads)
tensors = st.lists(data_records | st.just(b"\x10\x01"), max_size=4).map(b"".join)


def records_of(numbers, inner):
    return st.lists(st.builds(record, st.sampled_from(numbers), inner), max_size=3).map(b"".join)


# A field that is given twice is merged, which cutting and splicing must not disturb.
graphs = records_of([5], tensors) | records_of([1], records_of([5], records_of([5, 10], tensors)))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "m.onnx"


def assert_agrees_with_protobuf(data, path):
    expected = onnx.ModelProto()
    try:
        expected.ParseFromString(data)
    except DecodeError:
        expected.Clear()
    if not expected.HasField("graph"):
        with pytest.raises(OnnxIOError):
            # Damage inside a typed field's values shows only when they are read.
            onnx_io.load(data).to_proto()
        return
    model = onnx_io.load(data)
    find_problems(model)
    for tensor in model.tensors().values():
        with contextlib.suppress(OnnxIOError):
            tensor.numpy()
    assert model.to_proto() == expected
    model.metadata["k"] = "v"
    onnx_io.save(model, path)
    expected.metadata_props.add(key="k", value="v")
    assert onnx.load(path) == expected
    path.unlink()


@seeded
@given(mutations)
def test_mutated_models(path, changes):
    data = bytearray(SEED)
    for position, removed, inserted in changes:
        data[position : position + removed] = inserted
    assert_agrees_with_protobuf(bytes(data), path)


@seeded
@given(records_of([7], graphs))
def test_repeated_and_chunked_fields(path, data):
    assert_agrees_with_protobuf(data, path)


@seeded
@given(st.binary(max_size=60))
def test_noise(path, data):
    assert_agrees_with_protobuf(b"\x08\x09" + data, path)
