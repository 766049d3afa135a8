"""Models for the tests, all made by onnx."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LARGE = 5000  # float32 elements: enough to be left in the file by a load


def weights(count=LARGE, seed=0):
    return np.random.default_rng(seed).standard_normal(count).astype(np.float32)


def floats(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def model_of(nodes=(), inputs=(), outputs=(), initializers=(), opset=21, **graph_fields):
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers, **graph_fields)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def sum_model(seed=0, count=LARGE, terms=3):
    """y = x + w0 + w1 + ..."""
    tensors = [numpy_helper.from_array(weights(count, seed + i), f"w{i}") for i in range(terms)]
    node = helper.make_node("Sum", ["x", *(tensor.name for tensor in tensors)], ["y"])
    return model_of([node], [floats("x", [count])], [floats("y", [count])], tensors)


def everywhere_model(count=LARGE):
    """A model with a tensor in each place that can hold one, and their values by place."""
    expected = {}

    def dense(place, name=""):
        expected[place] = weights(count, len(expected))
        return numpy_helper.from_array(expected[place], name)

    def sparse(place, name=""):
        expected[f"{place}/indices"] = np.arange(count, dtype=np.int64) * 2
        indices = numpy_helper.from_array(expected[f"{place}/indices"])
        return helper.make_sparse_tensor(dense(f"{place}/values", name), indices, [2 * count])

    def graph(place, nodes=()):
        return helper.make_graph(nodes, "inner", [], [], [dense(f"{place}/w", "w")])

    deep = helper.make_node("If", ["c"], ["deep"], then_branch=graph("n/g/deep/then_branch"))
    custom = helper.make_node(
        "Custom",
        [],
        ["n"],
        domain="local",
        t=dense("n/t"),
        ts=[dense("n/ts/0"), dense("n/ts/1")],
        g=graph("n/g", [deep]),
        gs=[graph("n/gs/0")],
        sp=sparse("n/sp"),
        sps=[sparse("n/sps/0")],
    )
    constant = helper.make_node("Constant", [], ["c"], value=dense("c"))
    model = model_of([constant, custom], [], [], [dense("w", "w")])
    model.graph.sparse_initializer.append(sparse("s", "s"))
    body = [
        helper.make_node("Constant", [], ["k"], value=dense("local.F/k")),
        helper.make_node("If", ["k"], ["i"], then_branch=graph("local.F/i/then_branch")),
    ]
    default = helper.make_attribute("d", dense("local.F/d"))
    model.functions.append(helper.make_function("local", "F", [], ["k"], body, [], [], [default]))
    model.training_info.add(
        initialization=graph("training0/initialization"), algorithm=graph("training0/algorithm")
    )
    return model, expected


def external_model(shape=(4,), **reference):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=shape, data_location=1)
    for key, value in reference.items():
        tensor.external_data.add(key=key, value=str(value))
    return model_of(initializers=[tensor])


def written(proto, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(proto.SerializeToString())
    return path


def written_external(proto, path, location=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    location = location or f"{path.name}.data"
    copy = onnx.load_from_string(proto.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location, **options)
    return path


def record(number, payload):
    """A length-delimited record."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def contents_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same(actual, expected):
    """Equal in form, dtype and bits."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif expected is None:
        assert actual is None
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype == object:
            assert actual.tolist() == expected.tolist()
        else:
            assert actual.tobytes() == expected.tobytes()


def arrays_of(model):
    return {place: tensor.numpy() for place, tensor in model.tensors().items()}


def onnx_arrays(proto):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}


def references(path):
    """The external-data entries of each initializer; none for one that is inline."""
    tensors = onnx.load(path, "protobuf", load_external_data=False).graph.initializer
    return [{pair.key: pair.value for pair in tensor.external_data} for tensor in tensors]
