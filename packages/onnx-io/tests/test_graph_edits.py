"""Editing a graph with other tools, through `to_proto(weights=False)`."""

import copy
import shutil
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from builders import (
    arrays_of,
    assert_same,
    everywhere_model,
    floats,
    model_of,
    names_in,
    onnx_arrays,
    references,
    sum_model,
    weights,
    written,
    written_external,
)
from onnx import helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError

LAYOUTS = [{}, {"external_data": True}, {"shard_size": 45_000}, {"external_data": "w.bin"}]


def without_weights(path):
    with onnx_io.load(path) as model:
        return model.to_proto(weights=False)


def edit(proto):
    """Turn y = x + w0 + w1 + w2 into z = -(input + w0 + w1)."""
    graph = proto.graph
    graph.input[0].name = graph.node[0].input[0] = "input"
    graph.node.append(helper.make_node("Neg", ["y"], ["z"]))
    graph.output[0].name = "z"
    del graph.node[0].input[3], graph.initializer[2]
    return proto


@pytest.mark.parametrize("count", [5000, 100_000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edited_model_runs_without_its_source(layout, count, tmp_path):
    (source := tmp_path / "source").mkdir()
    onnx_io.save(sum_model(count=count), source / "m.onnx", **layout)
    proto = edit(without_weights(source / "m.onnx"))
    assert proto.ByteSize() < 1000
    onnx_io.save(proto, tmp_path / "m.onnx", base_dir=source)
    shutil.rmtree(source)
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    [result] = session.run(None, {"input": np.zeros(count, np.float32)})
    assert_same(result, -(weights(count, 0) + weights(count, 1)))
    assert any(references(tmp_path / "m.onnx")) == bool(layout)


def test_the_references_are_ordinary_ones_that_onnx_follows(tmp_path):
    path = tmp_path / "m.onnx"
    for seed in range(4):  # each version of the file has a spelling of its own
        onnx_io.save(sum_model(seed), path)
        proto = without_weights(path)
        onnx.save(proto, tmp_path / "thin.onnx")
        onnxruntime.InferenceSession(str(tmp_path / "thin.onnx"))
        (tmp_path / "thin.onnx").unlink()
        onnx.load_external_data_for_model(proto, str(tmp_path))
        assert_same(onnx_arrays(proto), onnx_arrays(sum_model(seed)))


def test_tensors_in_every_place_come_back_byte_for_byte(tmp_path):
    path = written(everywhere_model()[0], tmp_path / "m.onnx")
    proto = without_weights(path)
    assert proto.ByteSize() < 5000
    onnx_io.save(proto, tmp_path / "n.onnx", base_dir=tmp_path)
    assert (tmp_path / "n.onnx").read_bytes() == path.read_bytes()


def test_the_weights_stay_out_of_memory(tmp_path):
    path = written(sum_model(count=2_000_000), tmp_path / "m.onnx")
    tracemalloc.start()
    onnx_io.save(edit(without_weights(path)), tmp_path / "n.onnx", base_dir=tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000


def test_shape_inference_reads_shapes_that_were_external(tmp_path):
    shape = numpy_helper.from_array(np.int64([50, 100]), "shape")
    nodes = [helper.make_node("Reshape", ["w", "shape"], ["y"])]
    proto = model_of(nodes, [], [floats("y")], [numpy_helper.from_array(weights(), "w"), shape])
    path = written_external(proto, tmp_path / "m.onnx", size_threshold=0)
    inferred = onnx.shape_inference.infer_shapes(without_weights(path), strict_mode=True)
    onnx_io.save(inferred, path, base_dir=tmp_path)
    assert onnx_io.load(path).outputs[0].shape == (50, 100)


def test_a_proto_goes_through_onnx_ir(tmp_path):
    ir = pytest.importorskip("onnx_ir")
    model = ir.from_proto(without_weights(written(sum_model(), tmp_path / "m.onnx")))
    model.graph.initializers["w1"].name = "renamed"
    with pytest.raises(OnnxIOError, match=r"onnx_ir\.to_proto"):
        onnx_io.save(model, tmp_path / "m.onnx", base_dir=tmp_path)
    onnx_io.save(ir.to_proto(model), tmp_path / "m.onnx", base_dir=tmp_path)
    assert_same(onnx_arrays(onnx.load(tmp_path / "m.onnx"))["renamed"], weights(seed=1))


def test_edits_to_the_model_and_to_the_protos_data_are_both_kept(tmp_path):
    model = onnx_io.load(written(sum_model(), tmp_path / "m.onnx"))
    model.initializers["w0"], model.ir_version = weights(seed=7), 9
    proto = model.to_proto(weights=False)
    proto.graph.initializer[1].raw_data = weights(seed=8).tobytes()
    onnx_io.save(proto, tmp_path / "n.onnx", base_dir=tmp_path)
    saved = onnx.load(tmp_path / "n.onnx")
    assert (saved.ir_version, names_in(tmp_path)) == (9, ["m.onnx", "n.onnx"])
    assert_same(list(onnx_arrays(saved).values()), [weights(seed=seed) for seed in (7, 8, 2)])


@pytest.mark.parametrize("after", LAYOUTS)
@pytest.mark.parametrize("before", LAYOUTS)
def test_a_proto_can_be_saved_over_its_source_again_and_again(before, after, tmp_path):
    onnx_io.save(sum_model(), path := tmp_path / "m.onnx", **before)
    proto, expected = without_weights(path), onnx_arrays(sum_model())
    for _ in range(2):
        del expected[proto.graph.initializer.pop(0).name]  # which moves the others
        onnx_io.save(copy.deepcopy(proto), path, base_dir=tmp_path, **after)
        assert_same(onnx_arrays(onnx.load(path)), expected)


def test_a_proto_that_onnx_loaded_keeps_its_data(tmp_path):
    path = written_external(sum_model(), tmp_path / "m.onnx")
    proto = onnx.load(path, load_external_data=False)
    for layout in ({}, {"external_data": False}, {"shard_size": 1}, {}):
        onnx_io.save(proto, path, base_dir=tmp_path, **layout)
        assert_same(onnx_arrays(onnx.load(path)), onnx_arrays(sum_model()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_proto_never_reads_weights_that_were_saved_later(layout, tmp_path):
    onnx_io.save(sum_model(), path := tmp_path / "m.onnx", **layout)
    stale = without_weights(path)
    onnx_io.save(sum_model(seed=5), path, **layout)
    current = without_weights(path)
    with pytest.raises(OnnxIOError, match=r"has changed|missing"):
        onnx_io.save(stale, tmp_path / "n.onnx", base_dir=tmp_path)
    onnx_io.save(current, tmp_path / "n.onnx", base_dir=tmp_path)
    assert_same(onnx_arrays(onnx.load(tmp_path / "n.onnx")), onnx_arrays(sum_model(seed=5)))


def test_a_wrong_or_absent_base_dir_is_refused(tmp_path):
    proto = without_weights(written(sum_model(), tmp_path / "a" / "m.onnx"))
    written(sum_model(count=6000), tmp_path / "b" / "m.onnx")
    for base_dir in (None, tmp_path / "b"):
        with pytest.raises(OnnxIOError, match="base_dir"):
            onnx_io.save(proto, tmp_path / "n.onnx", base_dir=base_dir)


def test_a_model_that_a_neighbour_points_into_is_not_replaced(tmp_path):
    path = written(sum_model(), tmp_path / "m.onnx")
    onnx.save(without_weights(path), tmp_path / "thin.onnx")
    with pytest.raises(OnnxIOError, match=r"thin\.onnx reads its weights from it"):
        onnx_io.save(sum_model(seed=5), path)
    assert_same(arrays_of(onnx_io.load(tmp_path / "thin.onnx")), onnx_arrays(sum_model()))


def test_weights_that_lie_in_no_file_go_into_the_proto(tmp_path):
    model = onnx_io.load(written(sum_model(count=100_000), tmp_path / "m.onnx"))
    onnx_io.save(sum_model(seed=5), tmp_path / "m.onnx")
    assert model.to_proto(weights=False) == sum_model(count=100_000)
    assert onnx_io.load(sum_model().SerializeToString()).to_proto(weights=False) == sum_model()


def test_a_graph_can_be_edited_without_its_data_but_not_saved(tmp_path):
    path = written_external(sum_model(), tmp_path / "m.onnx")
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(OnnxIOError, match="missing"):
        onnx_io.save(edit(without_weights(path)), tmp_path / "n.onnx", base_dir=tmp_path)
