import copy
import hashlib
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from builders import (
    LARGE,
    arrays_of,
    assert_same,
    everywhere_model,
    external_model,
    floats,
    model_of,
    names_in,
    onnx_arrays,
    record,
    references,
    sum_model,
    weights,
    written,
    written_external,
)
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError
from onnx_io._writing import plan

LAYOUTS = [{}, {"external_data": True}, {"external_data": False}, {"shard_size": 45e3}]


def run(path, x):
    return onnxruntime.InferenceSession(str(path)).run(None, {"x": x})[0]


@pytest.mark.parametrize("count", [3, LARGE, 30_000])
def test_every_layout_leads_back_to_the_same_bytes(count, tmp_path):
    proto, _ = everywhere_model(count)
    path = tmp_path / "m.onnx"
    for layout in LAYOUTS:
        onnx_io.save(proto, path, **layout)
        reread = onnx.load(path).SerializeToString()
        assert_same(arrays_of(onnx_io.load(reread)), arrays_of(onnx_io.load(path)))
        onnx_io.save(onnx_io.load(path), path, external_data=False)
        assert path.read_bytes() == proto.SerializeToString()
        assert names_in(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize("count", [3, 300_000])
def test_an_untouched_model_from_another_writer_comes_back_byte_for_byte(count, tmp_path):
    packed_dims = record(1, TensorProto(dims=[count]).SerializeToString()[1:])
    tensor = record(9, weights(count).tobytes()) + record(8, b"w") + packed_dims + b"\x10\x81\x00"
    group = b"\xf3\x01" + record(7, bytes(20_000)) + b"\xf4\x01"
    data = record(99, b"new") + record(7, record(5, tensor)) + group + b"\x08\x09"
    (tmp_path / "m.onnx").write_bytes(data)
    model = onnx_io.load(tmp_path / "m.onnx")
    assert_same(arrays_of(model), {"w": weights(count)})
    onnx_io.save(model, tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnx").read_bytes() == data


@pytest.mark.parametrize("layout", LAYOUTS)
def test_unknown_fields_survive_edits(layout, tmp_path):
    proto = sum_model()
    helper.set_model_props(proto, {"kept": "1", "changed": "2", "gone": "3"})
    graph = proto.graph
    for part in (proto, graph, graph.node[0], *graph.initializer, *proto.metadata_props):
        part.MergeFromString(record(500, b"from the future"))
    model = onnx_io.load(proto.SerializeToString())
    model.metadata.update(changed="é" * 20_000, new="")
    del model.metadata["gone"]
    model.initializers["w1"] = weights(seed=9)
    onnx_io.save(model, tmp_path / "m.onnx", **layout)
    onnx_io.save(onnx_io.load(tmp_path / "m.onnx"), tmp_path / "m.onnx", external_data=False)

    proto.metadata_props[1].value = "é" * 20_000
    del proto.metadata_props[2]
    proto.metadata_props.add(key="new", value="")
    graph.initializer[1].raw_data = weights(seed=9).tobytes()
    assert (tmp_path / "m.onnx").read_bytes() == proto.SerializeToString()
    assert model.to_proto() == proto
    onnx_io.save(proto, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == proto.SerializeToString()


@pytest.mark.parametrize("metadata", [{"k": 1}, {2: "v"}, {"k": None}, {"k": "\ud800"}])
def test_metadata_is_text(metadata, tmp_path):
    model = onnx_io.load(sum_model().SerializeToString())
    model.metadata = metadata
    with pytest.raises(OnnxIOError, match="metadata"):
        onnx_io.save(model, tmp_path / "m.onnx")
    assert names_in(tmp_path) == []


def test_a_replaced_initializer_is_a_copy_and_stays_where_the_old_one_was(tmp_path):
    path = written_external(sum_model(), tmp_path / "m.onnx")
    model = onnx_io.load(path)
    earlier, new = model.initializers["w0"], weights(seed=5)
    model.initializers["w0"] = new
    new[:] = 0
    onnx_io.save(model, path)
    assert_same(earlier.numpy(), weights(seed=0))
    assert all(references(path))
    assert_same(onnx_arrays(onnx.load(path))["w0"], weights(seed=5))


def test_a_replacement_of_another_type_corrects_the_declarations(tmp_path):
    node = helper.make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)
    tensor = helper.make_tensor("w", TensorProto.FLOAT, [2], [1, 2])
    proto = model_of([node], [floats("w", [2])], [floats("y")], [tensor])
    model = onnx_io.load(proto.SerializeToString())
    model.initializers["w"] = np.array([[1, 2, 3]], np.int32)
    onnx_io.save(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(str(tmp_path / "m.onnx"))
    assert session.run(None, {})[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(("dtype", "value"), [("int64", 1.5), ("uint8", 300), ("float16", 1e9)])
def test_numbers_that_do_not_fit_replace_nothing(dtype, value):
    tensor = numpy_helper.from_array(np.ones(1, dtype), "w")
    model = onnx_io.load(model_of(initializers=[tensor]).SerializeToString())
    with pytest.raises(OnnxIOError, match=f"'w': .*{dtype}, which cannot hold"):
        model.initializers["w"] = [value]
    assert_same(arrays_of(model), {"w": np.ones(1, dtype)})


@pytest.mark.parametrize("count", [3, 100_000])
def test_a_deep_copy_has_edits_of_its_own(count, tmp_path):
    proto = sum_model(count=count)
    with onnx_io.load(written(proto, tmp_path / "m.onnx")) as model:
        other = copy.deepcopy(model)
        other.initializers["w0"], other.metadata["k"] = weights(count, 9), "v"
        assert model.to_proto() == proto
    onnx_io.save(other, tmp_path / "n.onnx")
    proto.graph.initializer[0].raw_data = weights(count, 9).tobytes()
    proto.metadata_props.add(key="k", value="v")
    assert onnx.load(tmp_path / "n.onnx") == proto


def test_replacing_again_frees_the_data_that_nothing_holds():
    model = onnx_io.load(sum_model().SerializeToString())
    model.initializers["w0"] = [1, 2.5]
    held = model.initializers["w0"]
    tracemalloc.start()
    for _ in range(20):
        model.initializers["w0"] = np.zeros(1_000_000, np.uint8)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 2_000_000
    assert_same(held.numpy(), np.array([1, 2.5], np.float32))


def test_an_initializer_of_a_subgraph_can_be_replaced():
    model = onnx_io.load(everywhere_model()[0].SerializeToString())
    model.nodes[1].attributes["g"].initializers["w"] = ["text"]
    reread = onnx_io.load(model.to_proto().SerializeToString())
    assert reread.tensors()["n/g/w"].numpy().tolist() == ["text"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_callers_proto_is_not_changed_and_the_result_runs(layout, tmp_path):
    proto = sum_model()
    proto.graph.initializer[0].CopyFrom(helper.make_tensor("w0", 1, [LARGE], weights()))
    before = proto.SerializeToString()
    onnx_io.save(proto, tmp_path / "m.onnx", **layout)
    assert proto.SerializeToString() == before
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert_same(run(tmp_path / "m.onnx", weights()), run(written(proto, tmp_path / "o"), weights()))


def test_a_proto_with_large_typed_fields_is_saved_as_protobuf_would(tmp_path):
    proto = model_of()
    proto.graph.initializer.add(name="f", data_type=1, dims=[20_000], float_data=weights(20_000))
    proto.graph.initializer.add(name="i", data_type=6, dims=[20_000], int32_data=range(-9, 19_991))
    onnx_io.save(proto, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == proto.SerializeToString()
    onnx_io.save(proto, tmp_path / "m.onnx", external_data=True)
    assert_same(onnx_arrays(onnx.load(tmp_path / "m.onnx")), onnx_arrays(proto))


def test_a_proto_that_onnx_has_marked_for_external_data(tmp_path):
    proto = sum_model(count=500)
    onnx.external_data_helper.convert_model_to_external_data(proto, location="../elsewhere")
    (tmp_path / "in").mkdir()
    onnx_io.save(proto, tmp_path / "in" / "m.onnx")
    assert (names_in(tmp_path), names_in(tmp_path / "in")) == (["in"], ["m.onnx", "m.onnx.data"])
    assert_same(onnx_arrays(onnx.load(tmp_path / "in/m.onnx")), onnx_arrays(sum_model(count=500)))


def test_external_data_follows_the_model_and_is_aligned(tmp_path):
    proto = sum_model(count=300_001)
    proto.graph.initializer.append(numpy_helper.from_array(weights(300), "inline"))
    source = written_external(proto, tmp_path / "a" / "m.onnx", "w.bin", size_threshold=2000)
    onnx_io.save(onnx_io.load(source), tmp_path / "new.onnx")
    *moved, inline = references(tmp_path / "new.onnx")
    assert [(r["location"], int(r["offset"]) % 65536) for r in moved] == [("new.onnx.data", 0)] * 3
    assert inline == {}
    assert_same(onnx_arrays(onnx.load(tmp_path / "new.onnx")), onnx_arrays(proto))


def test_shards_keep_to_their_size_unless_one_tensor_is_larger(tmp_path):
    proto = sum_model()
    proto.graph.initializer.append(numpy_helper.from_array(weights(20_000), "large"))
    onnx_io.save(proto, tmp_path / "m.onnx", shard_size=45_000)
    assert {path.name: path.stat().st_size for path in tmp_path.glob("*.data")} == {
        "m.onnx-00001-of-00003.data": 40_480,
        "m.onnx-00002-of-00003.data": 20_000,
        "m.onnx-00003-of-00003.data": 80_000,
    }


@pytest.mark.parametrize("one_file_each", [False, True])
def test_shards_stay_shards(one_file_each, tmp_path):
    proto, source = sum_model(count=4097, terms=6), tmp_path / "in" / "m.onnx"
    written_external(proto, source, all_tensors_to_one_file=False)
    if not one_file_each:
        onnx_io.save(proto, source, shard_size=40_000)
    model = onnx_io.load(source)
    model.initializers["w3"] = weights(4097, 3)
    for path in (tmp_path / "copy.onnx", source):
        onnx_io.save(model, path)
        files = {path.with_name(reference["location"]) for reference in references(path)}
        assert len(files) == (6 if one_file_each else 3)
        assert max(file.stat().st_size for file in files) <= 40_000
        assert_same(onnx_arrays(onnx.load(path)), onnx_arrays(proto))


def test_weights_move_out_unasked_at_the_limit(tmp_path, monkeypatch):
    proto, expected = everywhere_model()
    for limit, stays_inline in ((proto.ByteSize() - 1, True), (10_000, False)):
        monkeypatch.setattr(plan, "MAX_MESSAGE_BYTES", limit)
        onnx_io.save(proto, tmp_path / "m.onnx")
        tensors = onnx_io.load(tmp_path / "m.onnx").tensors()
        assert tensors["w"].location
        assert (tensors["s/values"].location is None) == stays_inline
        assert_same([tensors[place].numpy() for place in expected], list(expected.values()))
        with pytest.raises(OnnxIOError, match="limit of 2 GiB"):
            onnx_io.save(proto, tmp_path / "m.onnx", external_data=False)


def test_tied_weights_checksums_and_other_keys_follow_the_data(cli, tmp_path):
    data = b"pad" + weights(4).tobytes()
    (tmp_path / "w.bin").write_bytes(data)
    checksum = hashlib.sha1(data).hexdigest()
    proto = external_model(
        location="w.bin", offset=3, checksum=checksum, note="mine", prepacked_0="k|0;4;0"
    )
    proto.graph.initializer.append(proto.graph.initializer[0])
    proto.graph.initializer[1].name = "tied"
    path = written(proto, tmp_path / "m.onnx")
    onnx_io.save(onnx_io.load(path), tmp_path / "n.onnx")
    assert (tmp_path / "n.onnx.data").read_bytes() == data[3:]
    expected = {"location": "n.onnx.data", "offset": "0", "length": "16", "note": "mine"}
    expected["checksum"] = hashlib.sha1(data[3:]).hexdigest()
    assert references(tmp_path / "n.onnx") == [expected] * 2

    (tmp_path / "w.bin").write_bytes(bytes(19))
    with pytest.raises(OnnxIOError, match="checksum"):
        onnx_io.save(onnx_io.load(path), tmp_path / "n.onnx")
    assert "checksum" in cli("convert", path, tmp_path / "w.safetensors").err


@pytest.mark.parametrize("kernel_copies", [True, False])
def test_weights_stream_and_progress_is_reported(kernel_copies, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError("not on this file system")

    if not kernel_copies:
        monkeypatch.setattr("os.copy_file_range", refuse, raising=False)
    model = onnx_io.load(written(sum_model(count=2_000_000, terms=1), tmp_path / "m.onnx"))
    model.metadata["k"] = "v"
    steps = []
    tracemalloc.start()
    onnx_io.save(model, tmp_path / "n.onnx", progress=lambda *step: steps.append(step))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000
    assert steps[-1] == ((tmp_path / "n.onnx").stat().st_size,) * 2
    assert onnx.load(tmp_path / "n.onnx") == model.to_proto()


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (sum_model(), {"shard_size": 0}, "shard_size"),
        (sum_model(), {"shard_size": "1GB"}, "shard_size"),
        (sum_model(), {"shard_size": 1, "external_data": False}, "shards"),
        (sum_model(), {"external_data": "../w.bin"}, "a file beside the model"),
        (sum_model(), {"external_data": ""}, "a file beside the model"),
        (sum_model(), {"external_data": 2}, "external_data"),
        (sum_model(), {"external_data": "w.bin", "shard_size": 1}, "one data file"),
        (sum_model(), {"external_data": "m.onnx"}, "is a model"),
        (sum_model(), {"size_threshold": -1}, "size_threshold"),
        (sum_model().graph, {}, "not GraphProto"),
        (onnx.ModelProto(), {}, "no graph"),
    ],
)
def test_wrong_calls(model, options, words, tmp_path):
    with pytest.raises(OnnxIOError, match=words):
        onnx_io.save(model, tmp_path / "m.onnx", **options)
