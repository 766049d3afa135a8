import math

import numpy as np
import onnx
import pytest
from builders import assert_same, model_of, record, weights, written
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError
from onnx_io._schema.element_types import BY_CODE

NUMBER_TYPES = sorted(set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING})
SHAPES = [(), (0, 3), (1,), (2,), (3,), (8,), (3, 7), (70_001,)]


def random_array(code, shape):
    """Any bit pattern, but for NaN: a typed float field does not keep its payload."""
    dtype = helper.tensor_dtype_to_np_dtype(code)
    bits = 1 if code == TensorProto.BOOL else min(BY_CODE[code].bits, 8)
    size = math.prod(shape) * dtype.itemsize
    array = np.random.default_rng(code).integers(0, 2**bits, size, np.uint8).view(dtype)
    if dtype.kind in "fc":
        with np.errstate(invalid="ignore"):
            array[np.isnan(array)] = 0
    return array.reshape(shape)


def typed_proto(code, array):
    """The values in their typed field, as onnx.proto lays them out."""
    flat, bits = array.reshape(-1), BY_CODE[code].bits
    if bits in (2, 4):
        flat = np.frombuffer(numpy_helper.from_array(array).raw_data, np.uint8)
    elif flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    elif code >= TensorProto.BFLOAT16 or code in (TensorProto.FLOAT16, TensorProto.BOOL):
        flat = flat.view(f"u{flat.itemsize}")
    proto = TensorProto(name="t", data_type=code, dims=array.shape)
    getattr(proto, helper.tensor_dtype_to_field(code)).extend(flat.tolist())
    return proto


@pytest.mark.parametrize("code", NUMBER_TYPES, ids=TensorProto.DataType.Name)
def test_each_type_in_each_encoding_reads_and_writes_as_in_onnx(code, tmp_path):
    for shape in SHAPES:
        array = random_array(code, shape)
        raw = numpy_helper.from_array(array, "t")
        for proto in (raw, typed_proto(code, array)):
            expected = numpy_helper.to_array(proto)
            assert_same(expected, array)
            tensor = onnx_io.load_tensor(proto.SerializeToString())
            assert_same(tensor.numpy(), expected)
            assert (tensor.shape, tensor.dtype) == (shape, array.dtype)
            assert tensor.nbytes == len(raw.raw_data)
        onnx_io.save_tensor(array, tmp_path / "t.pb", name="t")
        assert (tmp_path / "t.pb").read_bytes() == raw.SerializeToString()

    onnx_io.save(model_of(initializers=[proto]), tmp_path / "m.onnx", external_data=True)
    external = onnx_io.load(tmp_path / "m.onnx").initializers["t"]
    assert external.location == "m.onnx.data"
    assert_same(external.numpy(), array)
    assert_same(numpy_helper.to_array(onnx.load(tmp_path / "m.onnx").graph.initializer[0]), array)


@pytest.mark.parametrize(
    "value",
    [np.array([["a", "é"], ["", "語"]]), np.array([b"x", "y"], object), "one", ["s" * 20_000] * 3],
)
def test_strings_are_str(value, tmp_path):
    onnx_io.save_tensor(value, tmp_path / "t.pb")
    expected = numpy_helper.to_array(numpy_helper.from_array(np.asarray(value)))
    assert_same(onnx_io.load_tensor(tmp_path / "t.pb").numpy(), expected)
    assert_same(numpy_helper.to_array(onnx.load_tensor(tmp_path / "t.pb")), expected)


def test_a_trailing_nul_stays_in_a_string(tmp_path):
    onnx_io.save_tensor(["a\0"], tmp_path / "t.pb")
    assert onnx_io.load_tensor(tmp_path / "t.pb").numpy().tolist() == ["a\0"]


@pytest.mark.parametrize(
    "array",
    [np.arange(6, dtype=">i4"), np.arange(6.0).reshape(2, 3).T, np.arange(9)[::-2], np.float32(2)],
    ids=["big-endian", "transposed", "strided", "scalar"],
)
def test_any_memory_layout_is_saved_by_value(array, tmp_path):
    onnx_io.save_tensor(array, tmp_path / "t.pb")
    assert numpy_helper.to_array(onnx.load_tensor(tmp_path / "t.pb")).tolist() == array.tolist()


@pytest.mark.parametrize("value", [np.array(["2020"], "M8[Y]"), [None], [[1], [1, 2]], "\ud800"])
def test_a_value_that_onnx_cannot_hold_is_refused(value, tmp_path):
    with pytest.raises(OnnxIOError, match=r"t\.pb"):
        onnx_io.save_tensor(value, tmp_path / "t.pb")
    assert not list(tmp_path.iterdir())


def test_packed_values_in_several_chunks_and_unpacked_ones():
    values = weights(10_003)
    data = TensorProto(data_type=TensorProto.FLOAT, dims=[values.size]).SerializeToString()
    data += record(4, values[:5000].tobytes()) + b"\x25" + values[5000].tobytes()
    data += record(4, values[5001:-2].tobytes()) + record(4, values[-2:].tobytes())
    assert_same(numpy_helper.to_array(TensorProto.FromString(data)), values)
    assert_same(onnx_io.load_tensor(data).numpy(), values)


@pytest.mark.parametrize("count", [4, 300_000])
def test_an_array_is_read_only_unless_copied(count, tmp_path):
    path = written(numpy_helper.from_array(weights(count), "odd"), tmp_path / "t.pb")
    tensor = onnx_io.load_tensor(path)
    view, copy = tensor.numpy(), tensor.numpy(copy=True)
    assert not view.flags.writeable
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    assert copy.flags.aligned
    copy[:] = 0
    assert_same(np.asarray(tensor), weights(count))


def sparse_model(indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)
    return onnx_io.load(model_of(sparse_initializer=[sparse]).SerializeToString())


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer_is_made_dense(indices):
    sparse = sparse_model(indices).initializers["s"]
    assert sparse.numpy().tolist() == [[0, 5, 0], [0, 0, 7]]
    assert (sparse.values.numpy().tolist(), sparse.indices.numpy().tolist()) == ([5, 7], indices)


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 2]], [1], [0.5, 1.0]])
def test_sparse_indices_are_checked(indices):
    with pytest.raises(OnnxIOError, match="indices disagree"):
        sparse_model(indices).initializers["s"].numpy()


def test_a_sparse_tensor_cannot_claim_a_huge_dense_form():
    with pytest.raises(OnnxIOError, match="limit of 2 GiB"):
        sparse_model([0, 1], [2**20, 2**20]).initializers["s"].numpy()
