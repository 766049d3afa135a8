"""Fuzz onnx-io's wire walker, and all that reads its result. Needs atheris and onnx.

    python tools/fuzz_onnx_io.py [--seconds 600] [LIBFUZZER_FLAG ...]

Any exception but OnnxIOError is a finding, as is a disagreement with protobuf's own parser.
"""

import argparse
import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import atheris  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

with atheris.instrument_imports(include=["onnx_io"]):
    import onnx_io
    from onnx_io._cli.info import describe
    from onnx_io._model.model import document_of
    from onnx_io._schema.messages import CLASSES
    from onnx_io._validation.check import find_problems

# The walker enters only large records. A short token stands for the bulk of one, so that the
# mutations fall on the framing.
TOKEN, BULK = b"\xfeBULK", b"\x01" * 16384


def seed_tensors() -> Iterator[TensorProto]:
    yield numpy_helper.from_array(np.frombuffer(BULK, np.float32).reshape(64, 64), "raw")
    yield helper.make_tensor("floats", TensorProto.FLOAT, [4096], np.frombuffer(BULK, np.float32))
    yield helper.make_tensor("varints", TensorProto.INT64, [len(BULK)], list(BULK))
    yield numpy_helper.from_array(np.array([b"a", BULK], object), "strings")
    yield TensorProto(name="nibbles", data_type=TensorProto.INT4, dims=[3], raw_data=b"\x21\x03")
    external = TensorProto(name="external", data_type=TensorProto.FLOAT, dims=[2])
    external.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "w.bin", "offset": "0", "length": "8"}.items():
        external.external_data.add(key=key, value=value)
    yield external


def seeds() -> Iterator[bytes]:
    for tensor in seed_tensors():
        yield tensor.SerializeToString()
        output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 2])
        constant = helper.make_node("Constant", [], ["y"], value=tensor)
        indices = numpy_helper.from_array(np.arange(2))
        sparse = helper.make_sparse_tensor(tensor, indices, [4])
        inner = helper.make_graph([], "inner", [], [output], [tensor])
        branch = helper.make_node("If", ["c"], ["y"], then_branch=inner, sizes=[1, 300])
        function = helper.make_function("local", "F", [], ["y"], [constant], [])
        for graph, functions in (
            (inner, []),
            (helper.make_graph([constant, branch], "outer", [], [output]), []),
            (helper.make_graph([], "sparse", [], [], sparse_initializer=[sparse]), [function]),
        ):
            yield helper.make_model(graph, functions=functions).SerializeToString()


def parsed_by_protobuf(data: bytes) -> bytes | None:
    with contextlib.suppress(DecodeError):
        proto = CLASSES["ModelProto"].FromString(data)
        if proto.HasField("graph"):
            return bytes(proto.SerializeToString())
    return None


def read_all(model: onnx_io.Model) -> None:
    describe(model)
    find_problems(model)
    for node in model.walk():
        repr(node.attributes)
    for tensor in (*model.tensors().values(), *model.initializers.values()):
        with contextlib.suppress(onnx_io.OnnxIOError):
            tensor.numpy()


def test_one_input(short: bytes) -> None:
    data = short.replace(TOKEN, BULK, 8)
    with contextlib.suppress(onnx_io.OnnxIOError):
        onnx_io.load_tensor(data).numpy()
    expected = parsed_by_protobuf(data)
    try:
        model = onnx_io.load(data)
    except onnx_io.OnnxIOError as error:
        assert expected is None, f"protobuf reads what was refused: {error}"
        return
    read_all(model)
    document = document_of(model)
    spans = document.deferred.splice(document.proto.SerializeToString(), "ModelProto")
    assert parsed_by_protobuf(b"".join(span.read() for span in spans)) == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    arguments, flags = parser.parse_known_args()
    # libFuzzer ends the process itself, so the corpus stays for a later look.
    corpus = Path(tempfile.mkdtemp(prefix="onnx-io-corpus-"))
    for index, seed in enumerate(seeds()):
        (corpus / f"seed{index}").write_bytes(seed.replace(BULK, TOKEN))
    print(f"The corpus is in {corpus}", flush=True)
    limits = [f"-max_total_time={arguments.seconds}", "-timeout=10", "-malloc_limit_mb=2100"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], test_one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
