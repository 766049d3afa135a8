"""Every model of ONNX's backend tests, with its test data."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from builders import assert_same, written
from onnx import numpy_helper
from onnx.backend.test import loader

import onnx_io

FORMS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.from_array, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.from_list, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.from_optional, numpy_helper.to_optional),
    "map_type": (onnx.MapProto, numpy_helper.from_dict, numpy_helper.to_dict),
}


def form_of(info):
    return FORMS[info.type.WhichOneof("value")]


def signature(proto):
    initializers = {tensor.name for tensor in proto.graph.initializer}
    inputs = [info for info in proto.graph.input if info.name not in initializers]
    return {"input": inputs, "output": proto.graph.output}


def read_by_onnx(folder, proto):
    def read(path, info):
        message, _, to_value = form_of(info)
        return to_value(message.FromString(path.read_bytes()))

    return [
        {info.name: read(folder / f"{side}_{i}.pb", info) for i, info in enumerate(infos)}
        for side, infos in signature(proto).items()
    ]


def saved_bytes(model, scratch):
    onnx_io.save(model, path := scratch / "m.onnx")
    data = path.read_bytes()
    path.unlink()  # replacing a file instead makes some file systems wait for the disk
    return data


def check_model(data, scratch):
    proto, model = onnx.load_from_string(data), onnx_io.load(data)
    assert saved_bytes(model, scratch) == data
    assert model.to_proto().SerializeToString() == proto.SerializeToString()
    assert [list(node.attributes) for node in model.nodes] == [
        [attribute.name for attribute in node.attribute] for node in proto.graph.node
    ]
    for tensor in proto.graph.initializer:
        assert_same(model.initializers[tensor.name].numpy(), numpy_helper.to_array(tensor))
    # An edit sends the model through our own schema and serializer.
    model.metadata["k"] = "v"
    proto.metadata_props.add(key="k", value="v")
    assert saved_bytes(model, scratch) == proto.SerializeToString()
    return model, proto


def check_test_data(folder, model, proto, scratch):
    expected = read_by_onnx(folder, proto)
    data = onnx_io.load_test_data(folder, model)
    assert_same([data.inputs, data.outputs], expected)
    onnx_io.save_test_data(scratch / "ours", model, data.inputs, data.outputs)
    assert_same(read_by_onnx(scratch / "ours", proto), expected)
    shutil.rmtree(scratch / "ours")


def test_the_models_that_onnx_ships(tmp_path):
    paths = sorted(Path(loader.DATA_DIR).rglob("*.onnx"))
    assert len(paths) >= 32
    for path in paths:
        model, proto = check_model(path.read_bytes(), tmp_path)
        for folder in path.parent.glob("test_data_set_*"):
            check_test_data(folder, model, proto, tmp_path)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return loader.load_model_tests(kind="node")


def passes_the_checker(path):
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@pytest.mark.slow
def test_every_operand_that_shape_inference_reads_stays_inline(cases, tmp_path):
    """Each operator gets its inputs as initializers, and all that may move out does."""
    checked, broken = 0, []
    for case in (case for case in cases if case.model and "_expanded" not in case.name):
        proto = onnx.load_from_string(case.model.SerializeToString())
        for info, value in zip(proto.graph.input, case.data_sets[0][0], strict=True):
            if isinstance(value, np.ndarray | np.generic):
                proto.graph.initializer.append(numpy_helper.from_array(value, info.name))
        if passes_the_checker(proto):
            onnx_io.save(proto, path := tmp_path / "m.onnx", size_threshold=0)
            checked += 1
            broken += [] if passes_the_checker(path) else [case.name]
            path.unlink()
    assert (checked > 1000, broken) == (True, [])


def test_the_node_models_that_onnx_builds(cases, tmp_path):
    assert len(cases) > 1000
    names = {case.name for case in cases}
    # Older releases of onnx ship these as files, which the test above reads.
    for case in (case for case in cases if case.model):
        model, proto = check_model(case.model.SerializeToString(), tmp_path)
        # An operator that is a function comes again with its body inlined, and the same data.
        if "_expanded" in case.name and case.name.partition("_expanded")[0] in names:
            continue
        for data_set in case.data_sets:
            folder = tmp_path / case.name
            for (side, infos), values in zip(signature(proto).items(), data_set, strict=True):
                for number, (info, value) in enumerate(zip(infos, values, strict=True)):
                    stored = value if hasattr(value, "DESCRIPTOR") else form_of(info)[1](value)
                    written(stored, folder / f"{side}_{number}.pb")
            check_test_data(folder, model, proto, tmp_path)
            shutil.rmtree(folder)
