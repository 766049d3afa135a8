import hashlib
import os
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors
import safetensors.numpy
from builders import (
    LARGE,
    assert_same,
    everywhere_model,
    external_model,
    floats,
    model_of,
    names_in,
    onnx_arrays,
    sum_model,
    weights,
    written,
    written_external,
)
from onnx import TensorProto, helper, numpy_helper

import onnx_io

COMMANDS = ["info", "tensors", "nodes", "stats", "meta", "diff", "check", "convert", "verify"]


@pytest.fixture(autouse=True)
def model_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(sum_model(), tmp_path / "m.onnx")


def test_the_real_process_gives_one_line_for_a_mistake():
    command = [sys.executable, "-m", "onnx_io", "info", "no.onnx"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "error: no.onnx: the file is missing\n"


def test_version_and_help(cli):
    assert cli("--version") == (0, f"onnx-io {onnx_io.__version__}\n", "")
    listing = cli("--help").out
    for command in COMMANDS:
        assert command in listing
        assert f"Example: onnx-io {command}" in cli(command, "--help").out


@pytest.mark.parametrize(
    "arguments",
    [
        "info",
        "nothing",
        "meta m.onnx --set novalue",
        "meta m.onnx k --set k=v",
        "convert m.onnx o.onnx --inline --external",
        "convert m.onnx o.onnx --shard-size 0",
        "convert m.onnx o.onnx --shard-size lots",
        "convert m.onnx o.onnx --data-name w.bin --inline",
        "convert m.onnx o.onnx --data-name w.bin --shard-size 1MB",
        "convert m.onnx o.onnx --size-threshold some",
        "convert m.onnx m.onnx --safetensors",
        "diff m.onnx m.onnx --atol nan",
    ],
)
def test_a_wrong_call_has_status_2(cli, arguments):
    result = cli(*arguments.split())
    assert (result.status, result.out, names_in(".")) == (2, "", ["m.onnx"])


def test_info_needs_no_weights(cli, tmp_path):
    proto = sum_model()
    proto.graph.initializer.append(numpy_helper.from_array(np.zeros(3, ml_dtypes.int4), "q"))
    proto.graph.initializer.add(name="future", data_type=99, dims=[2], raw_data=b"ab")
    written_external(proto, tmp_path / "e.onnx")
    os.unlink("e.onnx.data")
    facts = cli("info", "e.onnx", "--json").json()
    assert facts["inputs"] == [{"name": "x", "type": "float32[5000]"}]
    assert (facts["opsets"], facts["operators"]) == ({"": 21}, {"Sum": 1})
    assert facts["dtypes"]["float32"] == {"tensors": 3, "parameters": 15_000, "bytes": 60_000}
    assert facts["dtypes"]["int4"] == {"tensors": 1, "parameters": 3, "bytes": 2}
    assert [row["name"] for row in facts["largest_tensors"]] == ["w0", "w1", "w2", "q", "future"]
    lines = [" ".join(line.split()) for line in cli("info", "e.onnx").out.splitlines()]
    expected = {"Opsets ai.onnx 21", "x float32[5000]", "Sum 1", "float32 15,000 58.6 KiB"}
    assert expected <= set(lines)


def test_tensors_lists_every_place(cli, tmp_path):
    proto, expected = everywhere_model()
    written(proto, tmp_path / "m.onnx")
    assert {row["name"] for row in cli("tensors", "m.onnx", "--json").json()} == set(expected)
    assert cli("tensors", "m.onnx", "s/*", "--by-size").out == (
        "s/indices  int64[5000]    39.1 KiB  inline\ns/values   float32[5000]  19.5 KiB  inline\n"
    )


def test_nodes_lists_subgraphs_and_functions(cli, tmp_path):
    def listed(*arguments):
        rows = cli("nodes", "m.onnx", *arguments, "--json").json()
        return [(row["graph"], row["op_type"]) for row in rows]

    proto, _ = everywhere_model()
    proto.graph.node[0].name = "encoder/constant[0]"
    written(proto, tmp_path / "m.onnx")
    main, function = (
        [("", "Constant"), ("", "Custom")],
        [("local.F", "Constant"), ("local.F", "If")],
    )
    assert listed() == [*main, ("n/g", "If"), *function]
    assert listed("--op", "if") == [("n/g", "If"), ("local.F", "If")]
    assert listed("--op", "local.Custom", "--op", "Constant") == [*main, function[0]]
    assert listed("encoder/*") == listed("encoder/constant[0]") == main[:1]
    assert listed("de?p") == [("n/g", "If")]
    assert cli("nodes", "m.onnx", "encoder/*", "--op", "If") == (0, "", "")


def test_nodes_shows_values_and_attributes(cli, tmp_path):
    node = helper.make_node("Clip", ["x"], ["y"], "clip", max=np.inf, axes=[1], raw=b"\xff")
    written(model_of([node]), tmp_path / "m.onnx")
    assert cli("nodes", "m.onnx").out == "clip  Clip  x -> y  axes=[1] max=inf raw=b'\\xff'\n"
    [row] = cli("nodes", "m.onnx", "--json").json()
    assert (row["name"], row["inputs"], row["outputs"]) == ("clip", ["x"], ["y"])
    assert row["attributes"] == {"axes": [1], "max": "inf", "raw": "b'\\xff'"}


@pytest.mark.parametrize(
    ("values", "figures"),
    [
        (np.float32([np.nan, 0, -0.0, -1, 4, np.inf]), [-1, 4, 0.75, 2, 1, 1]),
        (np.float32([np.nan]), [None, None, None, 0, 1, 0]),
        (np.float32([]), [None, None, None, 0, 0, 0]),
        (np.float64([1e308, 1e308]), [1e308, 1e308, 1e308, 0, 0, 0]),
        (np.float16([60_000, 60_000]), [60_000, 60_000, 60_000, 0, 0, 0]),
        (np.array([np.nan, 2], ml_dtypes.bfloat16), [2, 2, 2, 0, 1, 0]),
        (np.array([-8, 0, 5], ml_dtypes.int4), [-8, 5, -1, 1, 0, 0]),
        (np.int64([2**62 + 1]), [2**62 + 1, 2**62 + 1, 2**62, 0, 0, 0]),
        (np.array([True, False]), [0, 1, 0.5, 1, 0, 0]),
        (np.complex64([3 + 4j]), [5, 5, 5, 0, 0, 0]),
        (np.array(["a"]), [None] * 6),
        (np.arange(600_001), [0, 600_000, pytest.approx(300_000), 1, 0, 0]),
    ],
)
def test_stats(cli, values, figures, tmp_path):
    written(model_of(initializers=[numpy_helper.from_array(values, "w")]), tmp_path / "m.onnx")
    [row] = cli("stats", "m.onnx", "--json").json()
    assert [row[key] for key in ("min", "max", "mean", "zeros", "nans", "infinities")] == figures
    assert len(cli("stats", "m.onnx").out.splitlines()) == 2


def test_stats_streams_the_tensors_that_match(cli, tmp_path):
    written(sum_model(count=3_000_000, terms=2), tmp_path / "m.onnx")
    tracemalloc.start()
    [row] = cli("stats", "m.onnx", "*1", "--json").json()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6_000_000
    assert row["mean"] == pytest.approx(weights(3_000_000, 1).mean(dtype=np.float64))


def test_names_cannot_send_control_codes_or_markup(cli, tmp_path):
    name = "[bold]\x1b]0;x\x07\x9b2J\u202e\r[/nope]"
    tensor = TensorProto(name=name, data_type=1, dims=[2], data_location=1)
    tensor.external_data.add(key="location", value=name)
    node = helper.make_node(name, [name], [name], domain=name)
    proto = model_of([node], [floats(f"{name}x", [name])], [floats(name)], [tensor])
    proto.producer_name = proto.doc_string = name
    helper.set_model_props(proto, {name: name, "k": name})
    written(proto, tmp_path / "bad.onnx")
    for command in (
        "info",
        "tensors",
        "nodes",
        "stats",
        "meta",
        "meta k",
        "diff m.onnx",
        "check",
        "convert o",
        "verify",
    ):
        verb, *rest = command.split()
        _, out, err = cli(verb, "bad.onnx", *rest)
        assert "[bold]\\x1b]0;x\\x07\\x9b2J\\u202e\\r[/nope]" in out + err
        assert (out + err).replace("\n", "").isprintable()


def test_meta(cli):
    assert cli("meta", "m.onnx", "--set", "a=1=2", "--set", "b=x\n\ty") == (0, "", "")
    assert [(p.key, p.value) for p in onnx.load("m.onnx").metadata_props] == [
        ("a", "1=2"),
        ("b", "x\n\ty"),
    ]
    assert cli("meta", "m.onnx", "b").out == "x\n\ty\n"
    assert cli("meta", "m.onnx").out == "a  1=2\nb  x\\n\\ty\n"
    assert cli("meta", "m.onnx", "--delete", "b", "-o", "n.onnx", "--json").json() == {"a": "1=2"}
    assert [len(onnx.load(name).metadata_props) for name in ("m.onnx", "n.onnx")] == [2, 1]
    assert cli("meta", "m.onnx", "c") == (1, "", "error: m.onnx: has no metadata key 'c'")


def test_meta_prints_other_scripts_as_they_are(cli):
    title = "翻訳\u3000モデル\u00a0می\u200cخواهم"
    cli("meta", "m.onnx", "--set", f"title={title}")
    assert cli("meta", "m.onnx", "title").out == title + "\n"


def test_an_empty_argument_of_meta_is_not_taken_for_none(cli):
    assert "path to write is missing" in cli("meta", "m.onnx", "--set", "a=b", "-o", "").err
    for arguments in ([""], ["--delete", ""]):
        assert "has no metadata key ''" in cli("meta", "m.onnx", *arguments).err
    assert onnx.load("m.onnx") == sum_model()


def test_diff_shows_where_long_values_part_and_takes_later_types(cli, tmp_path):
    for name, last in (("a", 1), ("b", 2)):
        node = helper.make_node("Op", [], ["y"], ids=[0] * 99 + [last])
        future = TensorProto(name="future", data_type=99, dims=[1], raw_data=bytes([last]))
        written(model_of([node], initializers=[future]), tmp_path / name)
    ids, tensor, _ = cli("diff", "a", "b").out.splitlines()
    assert "0, 1] -> ..." in ids and ids.endswith("0, 2]")
    assert (tensor, cli("diff", "a", "a").status) == ("tensor future: the bytes differ", 0)


def test_diff_ignores_the_layout(cli, tmp_path):
    proto = sum_model()
    proto.graph.initializer[0].CopyFrom(helper.make_tensor("w0", 1, [LARGE], weights()))
    written_external(proto, tmp_path / "e.onnx")
    assert cli("diff", "m.onnx", "e.onnx") == (0, "The models are the same.\n", "")


def test_diff_names_each_change_of_structure(cli, tmp_path):
    proto = sum_model()
    proto.opset_import[0].version = 20
    proto.metadata_props.add(key="k", value="v")
    proto.graph.node[0].op_type = "Mean"
    proto.graph.node.append(helper.make_node("Relu", ["y"], ["z"]))
    proto.graph.input[0].CopyFrom(floats("x", ["n"]))
    proto.graph.initializer[1].dims[:] = [50, 100]
    del proto.graph.initializer[2]
    proto.graph.MergeFromString(b"\xf8\x07\x01")
    result = cli("diff", "m.onnx", written(proto, tmp_path / "n.onnx"))
    assert result.status == 1
    assert result.out.splitlines() == [
        "graph.node[y].op_type: 'Sum' -> 'Mean'",
        "graph.node[z]: added (Relu)",
        "graph.initializer[w2]: removed",
        "graph.input[x].type: float32[5000] -> float32[n]",
        "graph: fields that onnx-io does not know differ",
        "opset_import[ai.onnx].version: 21 -> 20",
        "metadata_props[k]: added",
        "tensor w1: float32[5000] -> float32[50, 100]",
        "8 differences: 7 in the structure, 1 in the tensors",
    ]


@pytest.mark.parametrize(
    ("first", "second", "largest"),
    [
        ([1.0, np.nan, np.inf, 0.0], [1.25, np.nan, np.inf, -0.0], 0.25),
        ([1.0], [np.nan], "inf"),
        ([2**62], [2**62 + 1], 1),
        (np.int8([-128]), np.int8([127]), 255),
        (np.uint8([1]), np.uint8([3]), 2),
        ([True], [False], 1),
        ([3j], [4], 5),
        (["a", "b"], ["a", "c"], "inf"),
        (np.array([1], ml_dtypes.bfloat16), np.array([1.5], ml_dtypes.bfloat16), 0.5),
        (np.zeros(300_000), np.arange(300_000.0), 299_999),
    ],
)
def test_diff_gives_the_largest_difference(cli, first, second, largest, tmp_path):
    for name, values in (("a", first), ("b", second)):
        node = helper.make_node(
            "Constant", [], ["c"], value=numpy_helper.from_array(np.array(values))
        )
        written(model_of([node]), tmp_path / name)
    result = cli("diff", "a", "b", "--json")
    found = [(d["place"], d["largest_difference"]) for d in result.json()["differences"]]
    assert (result.status, found) == (1, [("tensor c", largest)])
    assert cli("diff", "a", "a").status == 0


def test_diff_ends_with_a_summary(cli):
    model = onnx_io.load("m.onnx")
    for name, change in {"w0": 1, "w2": 100}.items():
        model.initializers[name] = model.initializers[name].numpy() + np.float32(change)
    onnx_io.save(model, "n.onnx")
    assert cli("diff", "m.onnx", "n.onnx").out.splitlines()[-1] == (
        "2 differences: 0 in the structure, 2 in the tensors; the largest is 100, in w2"
    )
    assert cli("diff", "m.onnx", "n.onnx", "--json").json()["summary"] == {
        "structure": 0,
        "tensors": 2,
        "largest_difference": pytest.approx(100),
        "largest_in": "w2",
    }


def test_diff_has_a_tolerance(cli):
    model = onnx_io.load("m.onnx")
    model.initializers["w0"] = weights() + np.float32(0.001)
    onnx_io.save(model, "n.onnx")
    assert [cli("diff", "m.onnx", "n.onnx", "--atol", atol).status for atol in (1e-4, 1e-2)] == [
        1,
        0,
    ]


def test_check(cli, tmp_path):
    assert cli("check", "m.onnx") == (0, "m.onnx: ok\n", "")
    proto = external_model(location="w.bin", checksum=hashlib.sha1(bytes(16)).hexdigest().upper())
    written(proto, tmp_path / "m.onnx")
    for content, words in ((bytes(15), "cut short"), (b"1" * 16, "checksum"), (bytes(16), ": ok")):
        (tmp_path / "w.bin").write_bytes(content)
        assert words in cli("check", "m.onnx").out

    proto.graph.initializer.add(name="bad", data_type=1, dims=[2], raw_data=b"")
    proto.ClearField("opset_import")
    result = cli("check", written(proto, tmp_path / "m.onnx"), "--json")
    no_opsets, dims = result.json()["problems"]
    assert (result.status, "no opsets" in no_opsets, "'bad'" in dims) == (1, True, True)


def test_check_gives_the_whole_size_of_short_data(cli, tmp_path):
    written_external(sum_model(), tmp_path / "m.onnx")
    size = os.path.getsize("m.onnx.data")
    os.truncate("m.onnx.data", 10)
    [problem] = cli("check", "m.onnx").out.splitlines()
    assert problem.endswith(f"cut short: it has 10 bytes, and should have at least {size}")


def test_convert_between_layouts_in_place(cli, tmp_path):
    original = (tmp_path / "m.onnx").read_bytes()
    for option, files in (("--external", 2), ("--shard-size=40KiB", 3), ("--shard-size=40kB", 4)):
        assert cli("convert", "m.onnx", "m.onnx", option) == (0, "", "")
        assert len(names_in(".")) == files
        assert_same(onnx_arrays(onnx.load("m.onnx")), onnx_arrays(sum_model()))
    cli("convert", "m.onnx", "m.onnx", "--inline")
    assert (names_in("."), (tmp_path / "m.onnx").read_bytes()) == (["m.onnx"], original)


def test_convert_to_a_fixed_name_and_with_a_threshold(cli):
    for _ in range(2):
        assert cli("convert", "m.onnx", "m.onnx", "--data-name", "w.bin").status == 0
        assert names_in(".") == ["m.onnx", "w.bin"]
    for threshold, location in (("20kB", "n.onnx.data"), ("20KiB", None)):
        cli("convert", "m.onnx", "n.onnx", "--size-threshold", threshold)
        assert {row["location"] for row in cli("tensors", "n.onnx", "--json").json()} == {location}


def test_a_progress_bar_goes_to_a_terminal(cli, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    result = cli("convert", "m.onnx", "n.onnx")
    assert (result.status, result.out, "KiB" in result.err) == (0, "", True)


def test_convert_to_safetensors(cli, tmp_path):
    proto, expected = everywhere_model()
    for dtype in ("bool", "int8", "float16", "uint64", "float64"):
        expected[dtype] = np.arange(3).astype(dtype)
        proto.graph.initializer.append(numpy_helper.from_array(expected[dtype], dtype))
    proto.graph.initializer.append(numpy_helper.from_array(np.array(["a"]), "text"))
    helper.set_model_props(proto, {"k": "é"})
    result = cli("convert", written(proto, tmp_path / "m.onnx"), "w.safetensors")
    assert result == (0, "left out text: safetensors does not hold strings\n", "")
    found = safetensors.numpy.load_file("w.safetensors")
    assert_same(dict(sorted(found.items())), dict(sorted(expected.items())))
    with safetensors.safe_open("w.safetensors", "np") as file:
        assert file.metadata() == {"k": "é"}


def test_safetensors_takes_bfloat16_and_refuses_int4(cli, tmp_path):
    def convert(dtype):
        proto = model_of(initializers=[numpy_helper.from_array(np.ones(1, dtype), "w")])
        return cli("convert", written(proto, tmp_path / "m.onnx"), "w", "--safetensors")

    convert(ml_dtypes.bfloat16)
    assert "cannot hold the int4 tensor 'w'" in convert(ml_dtypes.int4).err
    [(_, stored)] = safetensors.deserialize((tmp_path / "w").read_bytes())
    assert (stored["dtype"], bytes(stored["data"])) == ("BF16", b"\x80\x3f")


def test_verify(cli):
    assert "no test_data_set_*" in cli("verify", "m.onnx").err
    x = weights(seed=9)
    y = x + sum(onnx_arrays(sum_model()).values())
    onnx_io.save_test_data("test_data_set_2", "m.onnx", [x], [y])
    onnx_io.save_test_data("test_data_set_10", "m.onnx", [x], [y + 0.5])
    onnx_io.save_test_data("shape", "m.onnx", [x], [y[None]])
    onnx_io.save_test_data("inputs", "m.onnx", [x])
    onnx_io.save_test_data("short", "m.onnx", [x[:2]], [y])

    result = cli("verify", "m.onnx", "--json")
    good, bad = result.json()["results"]
    assert (result.status, good["ok"], bad["ok"]) == (1, True, False)
    assert (bad["folder"], bad["largest_difference"]) == (
        "test_data_set_10",
        pytest.approx(0.5, 1e-3),
    )
    assert cli("verify", "m.onnx", "test_data_set_2").status == 0
    assert cli("verify", "m.onnx", "--atol", 1).status == 0
    assert "expected float32[1, 5000], got float32[5000]" in cli("verify", "m.onnx", "shape").out
    assert "nothing to compare" in cli("verify", "m.onnx", "inputs").err
    assert "onnxruntime cannot run" in cli("verify", "m.onnx", "short").err


def test_verify_with_types_that_numpy_lacks(cli, tmp_path):
    x, y = (helper.make_tensor_value_info(name, TensorProto.BFLOAT16, [2]) for name in "xy")
    nodes = [helper.make_node("Identity", ["x"], ["y"]), helper.make_node("Neg", ["a"], ["b"])]
    path = written(model_of(nodes, [x, floats("a")], [y, floats("b")]), tmp_path / "m.onnx")
    onnx_io.save_test_data("test_data_set_0", path, [[1, 2], 3], [[1, 2.5], -3])
    results = cli("verify", path, "--json").json()["results"]
    assert [(r["ok"], r["largest_difference"]) for r in results] == [(False, 0.5), (True, 0)]


def test_verify_with_a_sequence_of_maps(cli, tmp_path):
    scalar = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, scalar))
    node = helper.make_node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_strings=["a"])
    proto = model_of([node], [floats("x", [1, 1])], [helper.make_value_info("y", maps)])
    proto.opset_import.add(domain="ai.onnx.ml", version=1)
    path = written(proto, tmp_path / "m.onnx")
    for expected, status in (({"a": 0.5}, 0), ({"a": 0.6}, 1), ({"b": 0.5}, 1)):
        onnx_io.save_test_data("test_data_set_0", path, [[[0.5]]], [[expected]])
        assert cli("verify", path).status == status
