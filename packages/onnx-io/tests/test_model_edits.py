"""An edit to a Model is saved, or refused at once."""

import copy
import json
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from builders import (
    arrays_of,
    assert_same,
    everywhere_model,
    floats,
    model_of,
    onnx_arrays,
    sum_model,
    weights,
    written,
)
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError

HEADER = {
    "ir_version": 9,
    "producer_name": "exporter",
    "producer_version": "1.2",
    "domain": "org.example",
    "model_version": np.int64(7),
    "doc_string": "翻訳",
}


def loaded(proto):
    return onnx_io.load(proto.SerializeToString())


@pytest.mark.parametrize("field", HEADER)
def test_a_header_field_is_saved(field, tmp_path):
    model, expected = loaded(sum_model()), sum_model()
    for target in (model, expected):
        setattr(target, field, HEADER[field])
    onnx_io.save(model, tmp_path / "m.onnx")
    assert onnx.load(tmp_path / "m.onnx") == model.to_proto() == expected
    assert getattr(model, field) == model.summary()[field] == HEADER[field]


def test_opsets_are_saved(tmp_path):
    def saved():
        onnx_io.save(model, tmp_path / "m.onnx")
        return [(each.domain, each.version) for each in onnx.load(tmp_path / "m.onnx").opset_import]

    model = loaded(sum_model())
    model.opsets[""] = 19
    assert saved() == [("", 19)]
    model.opsets |= {"com.microsoft": 1}
    assert saved() == [("", 19), ("com.microsoft", 1)]
    model.opsets = {"ai.onnx.ml": 3}
    assert saved() == [("ai.onnx.ml", 3)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("ir_version", "9"),
        ("ir_version", 9.0),
        ("model_version", 2**63),
        ("doc_string", None),
        ("domain", "\ud800"),
        ("opsets", 19),
        ("opsets", {"": "19"}),
        ("metadata", [("k", "v")]),
    ],
)
def test_a_wrong_value_is_refused_at_once(field, value):
    model = loaded(sum_model())
    with pytest.raises(OnnxIOError, match=field.removesuffix("s")):
        setattr(model, field, value)
    assert model.to_proto() == sum_model()


@pytest.mark.parametrize(
    "statement",
    [
        "model.opset_import = []",
        "model.graph.name = 'h'",
        "model.graph.initializers = {}",
        "model.inputs[0].name = 'z'",
        "model.outputs.pop()",
        "model.functions.clear()",
        "model.nodes[0].name = 'n'",
        "model.nodes[0].inputs[0] = 'z'",
        "model.nodes[0].attributes['alpha'] = 0.25",
        "model.nodes[0].attributes['axes'].append(2)",
        "del model.nodes[0]",
        "del model.initializers['w0']",
        "model.initializers['w0'].raw_data = b''",
        "model.initializers['w0'].name = 'v'",
        "model.tensors()['w0'] = [1.0]",
    ],
)
def test_an_edit_that_a_save_would_not_write_is_refused(statement):
    proto = sum_model()
    proto.graph.node[0].attribute.append(helper.make_attribute("axes", [1]))
    with pytest.raises((AttributeError, TypeError)):
        exec(statement, {"model": loaded(proto)})


def test_read_only_containers_act_as_plain_ones():
    [node] = loaded(model_of([helper.make_node("Op", ["x"], ["y"], axes=[1])])).nodes
    assert json.dumps([node.inputs, node.attributes]) == '[["x"], {"axes": [1]}]'
    for other in (node.attributes.copy(), copy.deepcopy(node.attributes)):
        other["alpha"] = 1
        assert other == {"axes": [1], "alpha": 1}


@pytest.mark.parametrize("dtype", ["float4_e2m1fn", "float8_e4m3fn", "float8_e5m2", "bfloat16"])
def test_small_floats_take_their_largest_value_and_refuse_more(dtype):
    dtype = getattr(ml_dtypes, dtype)
    model = loaded(model_of(initializers=[numpy_helper.from_array(np.ones(1, dtype), "w")]))
    largest = float(ml_dtypes.finfo(dtype).max)
    model.initializers["w"] = [-largest]
    for value in (largest * 1.5, largest * -100):
        with pytest.raises(OnnxIOError, match="cannot hold"):
            model.initializers["w"] = [value]
    assert_same(arrays_of(model), {"w": np.array([-largest], dtype)})


def test_casting_every_weight_corrects_every_declaration():
    names = [f"w{index}" for index in range(50)]
    tensors = [numpy_helper.from_array(weights(2), name) for name in names]
    model = loaded(model_of(initializers=tensors, value_info=[floats(name, [2]) for name in names]))
    for name, tensor in model.initializers.items():
        model.initializers[name] = tensor.numpy().astype(np.float16)
    declared = {info.type.tensor_type.elem_type for info in model.to_proto().graph.value_info}
    assert declared == {TensorProto.FLOAT16}


@pytest.mark.parametrize("external", [False, True])
def test_a_pickle_has_the_edits_and_points_at_the_weights(external, tmp_path):
    proto, path = sum_model(count=100_000), tmp_path / "m.onnx"
    onnx_io.save(proto, path, external_data=external)
    with onnx_io.load(path) as model:
        model.initializers["w0"], model.metadata["k"], model.opsets[""] = weights(3), "v", 19
        pickled = pickle.dumps((model, model.initializers["w1"]))
    assert len(pickled) < 5000
    other, tensor = pickle.loads(pickled)
    assert (other.metadata, other.opsets) == ({"k": "v"}, {"": 19})
    assert_same(arrays_of(other), onnx_arrays(proto) | {"w0": weights(3)})
    assert_same(tensor.numpy(), weights(100_000, 1))

    onnx_io.save(sum_model(seed=5, count=100_000), path, external_data=external)
    with pytest.raises(OnnxIOError, match=r"has changed|missing"):
        arrays_of(pickle.loads(pickled)[0])
    # This one holds the old file open, so its pickle carries the content.
    assert_same(arrays_of(pickle.loads(pickle.dumps(other))), arrays_of(other))


def test_small_models_and_bytes_pickle_whole(tmp_path):
    proto, _ = everywhere_model()
    models = [loaded(proto), onnx_io.load(written(proto, tmp_path / "m.onnx"))]
    (tmp_path / "m.onnx").unlink()
    assert [model.to_proto() for model in pickle.loads(pickle.dumps(models))] == [proto] * 2
