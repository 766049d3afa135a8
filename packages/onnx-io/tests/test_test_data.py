import os

import numpy as np
import onnx
import pytest
from builders import assert_same, contents_of, floats, model_of, names_in, weights, written
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError

TENSOR = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
SEQUENCE = helper.make_sequence_type_proto(TENSOR)
INT_MAP = helper.make_map_type_proto(TensorProto.INT64, TENSOR)
ONE = np.array(1, np.float32)
PAIR = model_of(inputs=[floats("a"), floats("b")], outputs=[floats("y")])


def taking(declared):
    return model_of(inputs=[helper.make_value_info("x", declared)])


def test_files_bind_in_numeric_order_to_inputs_that_are_not_initializers(tmp_path):
    names = [f"x{11 - i}" for i in range(12)]
    initializer = numpy_helper.from_array(ONE, "w")
    proto = model_of([], map(floats, ["w", *names]), [floats("y")], [initializer])
    for index in range(12):
        written(numpy_helper.from_array(weights(2, index), "wrong"), tmp_path / f"input_{index}.pb")
    (tmp_path / "input_12.pb.bak").touch()
    path = written(proto, tmp_path / "model.onnx")
    for model in (proto, path, onnx_io.load(path)):
        data = onnx_io.load_test_data(tmp_path, model)
        assert_same(data.inputs, {name: weights(2, index) for index, name in enumerate(names)})
        assert data.outputs == {}


@pytest.mark.parametrize(
    ("stored_names", "order"), [("ba", "ba"), ("ab", "ab"), ("bb", "ab"), ("bc", "ab")]
)
def test_files_bind_by_name_only_if_the_names_are_the_graphs(stored_names, order, tmp_path):
    for index, name in enumerate(stored_names):
        written(numpy_helper.from_array(weights(2, index), name), tmp_path / f"input_{index}.pb")
    expected = {name: weights(2, order.index(name)) for name in "ab"}
    assert_same(onnx_io.load_test_data(tmp_path, PAIR).inputs, expected)


def test_values_of_different_kinds_bind_by_name(tmp_path):
    model = model_of(inputs=[floats("a"), helper.make_value_info("b", SEQUENCE)])
    written(numpy_helper.from_list([ONE], "b"), tmp_path / "input_0.pb")
    written(numpy_helper.from_array(ONE, "a"), tmp_path / "input_1.pb")
    assert_same(onnx_io.load_test_data(tmp_path, model).inputs, {"a": ONE, "b": [ONE]})


@pytest.mark.parametrize("name", ["value", None])
@pytest.mark.parametrize(
    ("make", "value"),
    [
        (numpy_helper.from_list, [weights(2), weights(3)]),
        (numpy_helper.from_list, [weights()]),
        (numpy_helper.from_optional, ONE),
        (numpy_helper.from_dict, {1: ONE}),
    ],
)
def test_a_container_is_not_loaded_as_a_tensor(make, value, name):
    with pytest.raises(OnnxIOError, match="a sequence, an optional or a map"):
        onnx_io.load_tensor(make(value, name).SerializeToString())


@pytest.mark.parametrize(
    ("declared", "value", "message", "read"),
    [
        (TENSOR, weights(), onnx.TensorProto, numpy_helper.to_array),
        (SEQUENCE, [weights(), weights(2)], onnx.SequenceProto, numpy_helper.to_list),
        (SEQUENCE, [], onnx.SequenceProto, numpy_helper.to_list),
        (
            helper.make_optional_type_proto(TENSOR),
            ONE,
            onnx.OptionalProto,
            numpy_helper.to_optional,
        ),
        (
            helper.make_optional_type_proto(SEQUENCE),
            [],
            onnx.OptionalProto,
            numpy_helper.to_optional,
        ),
        (INT_MAP, {3: ONE, -1: ONE * weights(2)}, onnx.MapProto, numpy_helper.to_dict),
        (
            helper.make_sequence_type_proto(INT_MAP),
            [{1: ONE}],
            onnx.SequenceProto,
            numpy_helper.to_list,
        ),
    ],
)
def test_the_graphs_type_decides_and_onnx_reads_the_same(declared, value, message, read, tmp_path):
    onnx_io.save_test_data(tmp_path, taking(declared), {"x": value}, {})
    assert_same(read(message.FromString((tmp_path / "input_0.pb").read_bytes())), value)
    assert_same(onnx_io.load_test_data(tmp_path, taking(declared)).inputs, {"x": value})


def test_an_empty_optional_is_none_for_us_and_for_onnx(tmp_path):
    model = taking(helper.make_optional_type_proto(TENSOR))
    onnx_io.save_test_data(tmp_path, model, [None])
    proto = onnx.OptionalProto.FromString((tmp_path / "input_0.pb").read_bytes())
    assert numpy_helper.to_optional(proto) is None
    for stored in (proto, onnx.OptionalProto(), onnx.OptionalProto(name="x", elem_type=1)):
        written(stored, tmp_path / "input_0.pb")
        assert onnx_io.load_test_data(tmp_path, model).inputs == {"x": None}


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        (helper.make_map_type_proto(TensorProto.STRING, TENSOR), {"é": 1.0}, {"é": ONE}),
        (INT_MAP, {}, {}),
        (TENSOR, [1, 0.5], np.array([1, 0.5], np.float32)),
        (helper.make_sparse_tensor_type_proto(1, None), [[0, 2]], np.array([[0, 2]], np.float32)),
        (onnx.TypeProto(), np.arange(2), np.arange(2)),
    ],
)
def test_plain_values_take_the_graphs_type(declared, value, expected, tmp_path):
    onnx_io.save_test_data(tmp_path, taking(declared), [value])
    assert_same(onnx_io.load_test_data(tmp_path, taking(declared)).inputs["x"], expected)


@pytest.mark.parametrize(
    ("model", "inputs", "words"),
    [
        (PAIR, [ONE], r"1 input\(s\) were given.*has 2"),
        (PAIR, {"a": ONE, "c": ONE}, r"\['a', 'c'\].*\['a', 'b'\]"),
        (PAIR, np.ones(2), "a dict or a list"),
        (PAIR, [ONE, np.ones(2)], "input 'b'.*declares float32.*float64"),
        (PAIR, [ONE, None], "input 'b'"),
        (taking(helper.make_tensor_type_proto(TensorProto.UINT8, None)), [[256]], "declares uint8"),
        (taking(SEQUENCE), [ONE], "declares sequence"),
        (taking(INT_MAP), [{"a": ONE}], "keys"),
    ],
)
def test_values_that_do_not_fit_write_nothing(model, inputs, words, tmp_path):
    with pytest.raises(OnnxIOError, match=words):
        onnx_io.save_test_data(tmp_path / "new" / "set", model, inputs)
    assert names_in(tmp_path) == []


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["input_0.pb"], r"has 1 input_N.pb.*has 2"),
        (["input_0.pb", "input_2.pb"], "input_1.pb is missing"),
        (["input_0.pb", "input_00.pb"], "same number"),
        (["input_0.pb", "input_1.pb", "output_0.pb", "output_1.pb"], "has 2 output_N.pb.*has 1"),
        ([], "folder is missing"),
    ],
)
def test_wrong_counts(names, words, tmp_path):
    for name in names:
        written(numpy_helper.from_array(ONE), tmp_path / "set" / name)
    with pytest.raises(OnnxIOError, match=words):
        onnx_io.load_test_data(tmp_path / "set", PAIR)


@pytest.mark.parametrize("names", [("INPUT_0.PB", "Input_01.pb"), ("input_1.pb", "input_2.pb")])
def test_other_spellings_of_the_names(names, tmp_path):
    for index, name in enumerate(names):
        written(numpy_helper.from_array(weights(1, index)), tmp_path / name)
    expected = {"a": weights(1, 0), "b": weights(1, 1)}
    assert_same(onnx_io.load_test_data(tmp_path, PAIR).inputs, expected)


@pytest.mark.parametrize(
    ("declared", "stored"),
    [
        (SEQUENCE, numpy_helper.from_array(weights(2))),
        (TENSOR, numpy_helper.from_list([weights(2)])),
        (INT_MAP, numpy_helper.from_array(weights(2))),
    ],
)
def test_a_file_of_another_kind_is_refused(declared, stored, tmp_path):
    written(stored, tmp_path / "input_0.pb")
    with pytest.raises(OnnxIOError, match=r"input_0\.pb"):
        onnx_io.load_test_data(tmp_path, taking(declared))


def test_a_save_replaces_the_earlier_set_whole_or_not_at_all(tmp_path, monkeypatch):
    onnx_io.save_test_data(tmp_path, PAIR, [ONE, ONE], [ONE])
    (tmp_path / "notes.txt").touch()
    before, replace = contents_of(tmp_path), os.replace

    def fail_on_the_last(source, target):
        if target.endswith("output_0.pb"):
            raise OSError("no space")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail_on_the_last)
        with pytest.raises(OnnxIOError, match="no space"):
            onnx_io.save_test_data(tmp_path, PAIR, [2.0, 2.0], [2.0])
    assert contents_of(tmp_path) == before
    onnx_io.save_test_data(tmp_path, taking(TENSOR), [ONE])
    assert names_in(tmp_path) == ["input_0.pb", "notes.txt"]
