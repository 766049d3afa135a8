import logging
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from builders import (
    arrays_of,
    assert_same,
    everywhere_model,
    floats,
    model_of,
    sum_model,
    weights,
    written,
)
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError


def loaded(proto):
    return onnx_io.load(proto.SerializeToString())


@pytest.mark.parametrize("count", [3, 5000, 30_000])
def test_tensors_are_found_wherever_they_sit(count, tmp_path):
    proto, expected = everywhere_model(count)
    path = written(proto, tmp_path / "m.onnx")
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        model = onnx_io.load(source)
        assert_same(dict(sorted(arrays_of(model).items())), dict(sorted(expected.items())))
        assert model.to_proto() == proto


def test_no_weights_are_read_by_a_load_or_copied_by_a_view(tmp_path):
    proto, expected = everywhere_model(250_000)
    proto.graph.initializer.add(name="f", data_type=1, dims=[250_000], float_data=expected["w"])
    proto.graph.initializer.add(name="i", data_type=7, dims=[300_000], int64_data=range(300_000))
    path = written(proto, tmp_path / "m.onnx")
    tracemalloc.start()
    model = onnx_io.load(path)
    views = [tensor.numpy() for place, tensor in model.tensors().items() if place != "i"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(views) == len(expected) + 1
    assert peak < 500_000
    assert model.to_proto() == proto


def test_the_signature_and_the_summary(caplog):
    tensor = helper.make_tensor_type_proto(TensorProto.INT64, [])
    inputs = [
        floats("x", ["batch", 3, None]),
        floats("w", [1]),
        helper.make_value_info("m", helper.make_map_type_proto(TensorProto.STRING, tensor)),
    ]
    optional = helper.make_optional_type_proto(helper.make_sequence_type_proto(tensor))
    outputs = [floats("y"), helper.make_value_info("o", optional), onnx.ValueInfoProto(name="u")]
    node = helper.make_node("Relu", ["x"], ["y"])
    proto = model_of([node], inputs, outputs, [numpy_helper.from_array(weights(1), "w")])
    header = {"producer_name": "p", "producer_version": "1", "domain": "d", "doc_string": "text"}
    proto.MergeFrom(onnx.ModelProto(model_version=7, **header))
    with caplog.at_level(logging.DEBUG, "onnx_io"):
        model = loaded(proto)

    assert {info.name: str(info.type) for info in model.inputs + model.outputs} == {
        "x": "float32[batch, 3, ?]",
        "m": "map<string, int64[]>",
        "y": "float32[...]",
        "o": "optional<sequence<int64[]>>",
        "u": "undefined",
    }
    assert (model.inputs[0].shape, model.inputs[0].dtype) == (("batch", 3, None), np.float32)
    assert model.inputs[1].dtype is None
    assert [info.name for info in model.graph.inputs] == ["x", "w", "m"]
    counts = {"nodes": 1, "inputs": 2, "outputs": 3, "initializers": 1}
    versions = {"ir_version": 10, "model_version": 7, "opsets": {"": 21}}
    assert model.summary() == header | counts | versions
    assert [(r.levelno, repr(model.summary()) in r.message) for r in caplog.records] == [(10, True)]


def test_attributes_are_python_values():
    plain = {"f": 0.5, "i": 0, "s": "é", "b": b"\xff", "fs": [1.5], "is": [1, -2], "ss": ["a", ""]}
    node = helper.make_node("Op", ["a", ""], ["b"], "name", "doc", "domain", **plain)
    node.attribute.add(name="untyped", i=3)
    node.attribute.add(name="none", type=onnx.AttributeProto.INTS)
    node.attribute.add(name="ref", ref_attr_name="outer", type=onnx.AttributeProto.INT)
    node.attribute.append(helper.make_attribute("type", floats("", [2]).type))
    [read] = loaded(model_of([node])).nodes
    assert (read.op_type, read.name, read.domain, read.doc_string) == (
        "Op",
        "name",
        "domain",
        "doc",
    )
    assert (read.inputs, read.outputs) == (["a", ""], ["b"])
    assert read.attributes == plain | {
        "untyped": 3,
        "none": [],
        "ref": onnx_io.AttributeReference("outer"),
        "type": onnx_io.ValueType("tensor", "float32", (2,)),
    }


def test_walking_reaches_subgraphs_and_functions():
    proto, expected = everywhere_model()
    model = loaded(proto)
    assert [node.outputs[0] for node in model.walk()] == ["c", "n", "deep", "k", "i"]
    assert [node.op_type for node in model.nodes[::-1]] == ["Custom", "Constant"]
    attributes = model.nodes[-1].attributes
    assert_same(attributes["gs"][0].initializers["w"].numpy(), expected["n/gs/0/w"])
    assert_same(attributes["sp"].numpy()[::2], expected["n/sp/values"])
    assert_same(model.functions[0].attributes["d"].numpy(), expected["local.F/d"])


def test_a_long_list_attribute_does_not_hide_later_weights():
    proto = sum_model()
    proto.graph.node.insert(0, helper.make_node("Trees", [], ["t"], ids=list(range(-9, 30_000))))
    model = loaded(proto)
    assert model.nodes[0].attributes["ids"] == list(range(-9, 30_000))
    assert model.to_proto() == proto


def test_names_that_are_not_utf8_are_shown_escaped_and_kept(tmp_path):
    proto = sum_model()
    helper.set_model_props(proto, {"key": "caf?"})
    data = proto.SerializeToString().replace(b"caf?", b"caf\xe9")
    model = onnx_io.load(data)
    assert model.metadata == {"key": "caf\\xe9"}
    model.metadata["other"] = "x"
    onnx_io.save(model, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes().startswith(data)
    data = data.replace(b"w0", b"w\xe9")
    onnx_io.save(onnx.load_from_string(data), tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == data


def test_an_unknown_name_is_a_key_error_and_ours():
    initializers = loaded(sum_model()).initializers
    assert initializers.get("nope") is None
    with pytest.raises(OnnxIOError, match="no initializer 'nope'"):
        initializers["nope"] = weights()


@pytest.mark.parametrize("count", [10, 100_000])
def test_closing_keeps_the_graph_and_the_arrays(count, tmp_path):
    with onnx_io.load(written(sum_model(count=count), tmp_path / "m.onnx")) as model:
        array = model.initializers["w0"].numpy()
    model.close()
    assert_same(array, weights(count))
    assert model.initializers["w1"].shape == (count,)
    for use in (model.initializers["w1"].numpy, model.to_proto):
        with pytest.raises(OnnxIOError, match="closed"):
            use()
    with pytest.raises(OnnxIOError, match="closed"):
        onnx_io.save(model, tmp_path / "copy.onnx")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="counts the open descriptors")
def test_no_descriptor_is_left_open(tmp_path):
    path, bad = written(sum_model(count=100_000), tmp_path / "m.onnx"), tmp_path / "bad.onnx"
    bad.write_bytes(path.read_bytes()[:-100_000])
    before = set(os.listdir("/dev/fd"))
    with onnx_io.load(path) as model:
        model.initializers["w0"].numpy()
        onnx_io.save(model, tmp_path / "e.onnx", external_data=True)
    onnx_io.load(tmp_path / "e.onnx").initializers["w0"].numpy()
    with pytest.raises(OnnxIOError):
        onnx_io.load(bad)
    assert set(os.listdir("/dev/fd")) <= before


def test_a_file_that_is_overwritten_in_place_is_noticed(tmp_path):
    path = written(sum_model(count=100_000), tmp_path / "m.onnx")
    model = onnx_io.load(path)
    written(sum_model(count=10), path)
    with path.open("ab") as file:
        file.write(bytes(2_000_000))
    for use in (model.initializers["w2"].numpy, model.to_proto, lambda: onnx_io.save(model, path)):
        with pytest.raises(OnnxIOError, match="changed since it was loaded"):
            use()


def test_a_file_that_is_cut_during_a_copy_is_an_error(tmp_path, monkeypatch):
    path = written(sum_model(count=1_000_000, terms=1), tmp_path / "m.onnx")
    tensor, pread = onnx_io.load(path).initializers["w0"], os.pread

    def read_then_cut(*arguments):
        data = pread(*arguments)
        os.truncate(path, 100)
        return data

    monkeypatch.setattr(os, "pread", read_then_cut)
    with pytest.raises(OnnxIOError, match="changed since it was loaded"):
        tensor.numpy(copy=True)


def test_a_system_without_pread_mmap_or_kernel_copies(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("not here")

    for name in ("pread", "copy_file_range", "fchown"):
        monkeypatch.delattr(os, name, raising=False)
    monkeypatch.setattr("mmap.mmap", refuse)
    proto = sum_model(count=300_000, terms=8)
    model = onnx_io.load(written(proto, tmp_path / "m.onnx"))
    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(onnx_io.Tensor.numpy, model.initializers.values()))
    assert_same(arrays, [weights(300_000, seed) for seed in range(8)])
    onnx_io.save(model, tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == proto


def test_the_library_loads_no_extra_and_no_command_line_library(tmp_path):
    path = written(sum_model(), tmp_path / "m.onnx")
    script = (
        "import sys, onnx_io; m = onnx_io.load(sys.argv[1]); m.initializers['w0'].numpy();"
        "onnx_io.save(m, sys.argv[1], external_data=True); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert "onnx_io" in modules
    assert not {"onnx", "onnxruntime", "ml_dtypes", "typer", "rich"} & set(modules)


def test_a_missing_extra_is_named_with_its_install_line(monkeypatch):
    model = loaded(sum_model())
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(OnnxIOError, match=r'pip install "./packages/onnx-io\[onnx\]"'):
        model.to_proto()
