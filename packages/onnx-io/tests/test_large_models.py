"""Models that take gigabytes or a download. `nox -s slow` runs these."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from builders import assert_same, floats, model_of, names_in, varint
from onnx import TensorProto, helper

import onnx_io
from onnx_io import OnnxIOError

pytestmark = pytest.mark.slow

COLUMNS = 1024
ROW_BYTES = 4 * COLUMNS


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    shutil.rmtree(tmp_path)


def gather_model(count):
    """The sum of row `i` of each of the tables w0, w1, ..., which the caller adds."""
    nodes = [helper.make_node("Gather", [f"w{n}", "i"], [f"row{n}"]) for n in range(count)]
    nodes.append(helper.make_node("Sum", [f"row{n}" for n in range(count)], ["y"]))
    index = helper.make_tensor_value_info("i", TensorProto.INT64, [])
    return model_of(nodes, [index], [floats("y", [COLUMNS])])


def row_of(path, index):
    return onnxruntime.InferenceSession(path).run(None, {"i": np.array(index)})[0]


def write_one_file(path, rows, last_rows):
    """An inline model that protobuf could not write. Its tables are zero but for the last row."""
    with open(path, "wb") as file:
        for n, last_row in enumerate(last_rows):
            header = TensorProto(
                name=f"w{n}", data_type=1, dims=[rows, COLUMNS]
            ).SerializeToString()
            header += b"\x4a" + varint(rows * ROW_BYTES)
            for tag in (b"\x2a", b"\x3a"):
                header = tag + varint(len(header) + rows * ROW_BYTES) + header
            file.write(header)
            file.seek((rows - 1) * ROW_BYTES, 1)
            file.write(last_row.tobytes())
        file.write(gather_model(len(last_rows)).SerializeToString())


def test_one_file_over_2_gib_opens_and_is_repaired(cli):
    rows = 2**31 // ROW_BYTES + 5
    last_row = np.arange(COLUMNS, dtype=np.float32)
    write_one_file("m.onnx", rows, [last_row])
    model = onnx_io.load("m.onnx")
    assert_same(model.initializers["w0"].numpy()[-1], last_row)
    assert "over 2 GiB" in cli("check", "m.onnx").out
    assert cli("convert", "m.onnx", "fixed.onnx").status == 0
    assert names_in(".") == ["fixed.onnx", "fixed.onnx.data", "m.onnx"]
    assert [cli("check", "fixed.onnx").status, cli("diff", "m.onnx", "fixed.onnx").status] == [0, 0]
    assert_same(row_of("fixed.onnx", rows - 1), last_row)


EDIT = """
import re, onnx, onnx_io
proto = onnx_io.load("source/m.onnx").to_proto(weights=False)
graph = proto.graph
graph.input[0].name = "row"
for node in graph.node[:-1]:
    node.input[1] = "row"
graph.node.append(onnx.helper.make_node("Neg", ["y"], ["z"]))
graph.output[0].name = "z"
del graph.node[-2].input[0], graph.node[0], graph.initializer[0]
onnx_io.save(proto, "m.onnx", base_dir="source")
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("external", [False, True])
def test_a_graph_with_3_gib_of_weights_is_edited_in_little_memory(external):
    rows, source = 2**28 // ROW_BYTES, "source/m.onnx"
    os.mkdir("source")
    write_one_file(source, rows, [np.full(COLUMNS, n + 1, np.float32) for n in range(12)])
    if external:
        onnx_io.save(source, source, external_data=True)
    peak_bytes = int(subprocess.check_output([sys.executable, "-c", EDIT])) * 1024
    print(f"peak memory of the whole process: {peak_bytes / 1e6:.0f} MB")
    assert peak_bytes < 250e6
    shutil.rmtree("source")
    [result] = onnxruntime.InferenceSession("m.onnx").run(None, {"row": np.array(rows - 1)})
    assert_same(result, np.full(COLUMNS, -sum(range(2, 13)), np.float32))


def test_a_proto_over_2_gib_round_trips():
    rows, proto = 200_000, gather_model(3)
    table = np.arange(rows * COLUMNS, dtype=np.float32).reshape(rows, COLUMNS)
    for n in range(3):
        data = (table * n).tobytes()
        proto.graph.initializer.add(name=f"w{n}", data_type=1, dims=table.shape, raw_data=data)
    with pytest.raises(OnnxIOError, match="limit of 2 GiB"):
        onnx_io.save(proto, "m.onnx", external_data=False)
    onnx_io.save(proto, "m.onnx")
    assert names_in(".") == ["m.onnx", "m.onnx.data"]
    assert_same(row_of("m.onnx", rows - 1), table[-1] + table[-1] * 2)
    for read in (onnx.load, lambda path: onnx_io.load(path).to_proto()):
        pairs = zip(read("m.onnx").graph.initializer, proto.graph.initializer, strict=True)
        assert [found.raw_data == given.raw_data for found, given in pairs] == [True] * 3


def test_a_real_model_runs_the_same_after_each_convert(cli):
    hub = pytest.importorskip("huggingface_hub")
    source = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 20_000, (2, 9))
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    expected = onnxruntime.InferenceSession(source).run(None, feed)
    onnx_io.save_test_data("test_data_set_0", source, feed, expected)
    previous = source
    layouts = "", "--external", "--shard-size 10MB", "", "--data-name w", "--size-threshold 0"
    for options in (*layouts, "--inline"):
        assert cli("convert", previous, "m.onnx", *options.split()).status == 0
        assert_same(onnxruntime.InferenceSession("m.onnx").run(None, feed), expected)
        assert [cli("verify", "m.onnx").status, cli("diff", source, "m.onnx").status] == [0, 0]
        previous = "m.onnx"
    assert onnx.load("m.onnx") == onnx.load(source)
