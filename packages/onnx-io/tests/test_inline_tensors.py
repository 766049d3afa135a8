"""Which tensors stay in the model's file when the weights move out."""

import numpy as np
import onnx
import onnxruntime
import pytest
from builders import floats, model_of, references, sum_model, weights, written_external
from onnx import TensorProto, helper, numpy_helper

import onnx_io

PARTS = [f"y{index}" for index in range(200)]
SIZES = numpy_helper.from_array(np.full(len(PARTS), 2, np.int64), "sizes")


def split(sizes="sizes"):
    return helper.make_node("Split", ["x", sizes], PARTS)


def splitting(nodes, initializers=(SIZES,)):
    return model_of(nodes, [floats("x", [400])], [floats(y, [2]) for y in PARTS], initializers)


def in_function():
    proto = splitting([helper.make_node("Cut", ["x", "sizes"], PARTS, domain="local")])
    body = [split("parameter")]
    inputs = ["x", "parameter"]
    proto.functions.append(
        helper.make_function("local", "Cut", inputs, PARTS, body, proto.opset_import)
    )
    proto.opset_import.add(domain="local", version=1)
    return proto


def in_subgraph():
    inner = [f"inner_{name}" for name in PARTS]
    nodes = [helper.make_node("Split", ["x", "sizes"], inner)]
    branch = helper.make_graph(nodes, "branch", [], [floats(name, [2]) for name in inner])
    node = helper.make_node("If", ["c"], PARTS, then_branch=branch, else_branch=branch)
    return splitting([node], [SIZES, numpy_helper.from_array(np.array(True), "c")])


def through(operator, **attributes):
    return splitting([helper.make_node(operator, ["sizes"], ["same"], **attributes), split("same")])


SPLITS = {
    "initializer": splitting([split()]),
    "constant": splitting([helper.make_node("Constant", [], ["sizes"], value=SIZES), split()], []),
    "identity": through("Identity"),
    "cast": through("Cast", to=TensorProto.INT64),
    "function": in_function(),
    "subgraph": in_subgraph(),
}


@pytest.mark.parametrize("place", SPLITS)
def test_a_large_shape_operand_stays_where_onnxruntime_reads_it(place, tmp_path):
    onnx_io.save(SPLITS[place], path := tmp_path / "m.onnx", external_data=True)
    session = onnxruntime.InferenceSession(str(path))
    assert session.run(["y1"], {"x": np.arange(400, dtype=np.float32)})[0].tolist() == [2, 3]
    onnx.checker.check_model(path, full_check=True)


def test_small_tensors_that_were_external_come_inline(tmp_path):
    proto = sum_model(terms=1)
    proto.graph.initializer.append(numpy_helper.from_array(weights(2), "small"))
    source = written_external(proto, tmp_path / "in.onnx", size_threshold=0)
    onnx_io.save(source, tmp_path / "out.onnx", external_data=True)
    assert list(map(bool, references(tmp_path / "out.onnx"))) == [True, False]


@pytest.mark.parametrize(
    ("threshold", "moved"), [(0, [0, 1, 1, 1]), (None, [0, 0, 1, 1]), (1025, [0, 0, 0, 1])]
)
def test_the_size_from_which_tensors_move_out(threshold, moved, tmp_path):
    tensors = [numpy_helper.from_array(weights(n), f"w{n}") for n in (0, 255, 256, 257)]
    path = tmp_path / "m.onnx"
    onnx_io.save(model_of(initializers=tensors), path, external_data=True, size_threshold=threshold)
    assert list(map(bool, references(path))) == moved
