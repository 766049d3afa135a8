"""Run a function through torch.export and onnxruntime."""

import itertools

import onnxruntime
import torch
from comparing import assert_equal, flat

from autograph_passes import convert

DYNAMIC = torch.export.Dim.DYNAMIC


class Wrapper(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def export(function, args, dynamic=None):
    module = convert(Wrapper(function)).eval()
    return torch.export.export(module, copies(args), dynamic_shapes=dynamic and (dynamic,))


def copies(args):
    return tuple(arg.clone() for arg in args)


def to_onnx(function, args, dynamic=None):
    module = convert(Wrapper(function)).eval()
    shapes = dynamic and (dynamic,)
    program = torch.onnx.export(
        module, copies(args), dynamic_shapes=shapes, dynamo=True, verbose=False
    )
    return program.model_proto


def runner(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    return lambda *args: session.run(None, {n: a.numpy() for n, a in zip(names, args, strict=True)})


def operators(graph):
    """The type of every node, those in subgraphs included."""
    found = []
    for node in graph.node:
        found.append(node.op_type)
        for attribute in node.attribute:
            found += operators(attribute.g)
    return found


def assert_exports(functions, inputs, dynamic=None):
    """Trace on the first input, compare with eager on all, and return the ONNX operators.

    The functions share one graph, since most of what an ONNX export costs is fixed.
    """

    def together(*args):
        return [function(*args) for function in functions]

    program = export(together, inputs[0], dynamic)
    exported = program.module()
    model = torch.onnx.export(program, verbose=False).model_proto
    runs = {"torch.export": lambda *args: exported(*copies(args)), "onnxruntime": runner(model)}
    with torch.no_grad():
        for args, (name, run) in itertools.product(inputs, runs.items()):
            outputs = iter(flat(run(*args)))
            for function in functions:
                expected = flat(function(*copies(args)))
                actual = [next(outputs) for _ in expected]
                assert_equal(actual, expected, (function.__name__, name, args))
            assert next(outputs, None) is None
    return operators(model.graph)
