"""Which tensors must be inline: shape inference reads their values, and opens no data file.

onnxruntime refuses to load a model in which one of them is external.
"""

from .._schema.messages import Proto, text
from .traversal import function_label, functions_in, nodes_in

# onnx's own default. It also covers the shape operands of operators that are not listed below.
MIN_EXTERNAL_BYTES = 1024

_REDUCTIONS = "L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"
# The inputs that decide an output's shape. A test holds this against ONNX's backend tests.
_SHAPE_INPUTS = {
    **dict.fromkeys(["BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow"], (0,)),
    **dict.fromkeys(["AffineGrid", "CenterCropPad", "Expand", "OneHot", "Reshape", "Tile"], (1,)),
    **dict.fromkeys(["Split", "SplitToSequence", "Squeeze", "TopK", "Unpack", "Unsqueeze"], (1,)),
    **dict.fromkeys([f"Reduce{name}" for name in _REDUCTIONS], (1,)),
    "Col2Im": (1, 2),
    "DFT": (1, 2),
    "MelWeightMatrix": (0, 1),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "STFT": (1, 3),
    "Slice": (1, 2, 3, 4),
    "Upsample": (1,),
}
# onnxruntime can remove these, and then infers shapes again.
_PASS_THROUGH = ("Identity", "Cast", "CastLike")


def shape_operands(model: Proto) -> set[tuple[str, str]]:
    """The values that shape inference reads, each as in `TensorEntry.value`."""
    bodies = {"": model.graph} | dict(functions_in(model))
    names: dict[str, set[str]] = {}

    def search(label: str) -> set[str]:
        if label not in names:
            found = names[label] = set()  # noted first, in case a function calls itself
            # Backwards, so that a value's consumers come before its producer.
            for _, node in reversed(list(nodes_in(bodies[label]))):
                positions = _SHAPE_INPUTS.get(node.op_type, ())
                if node.op_type in _PASS_THROUGH and not found.isdisjoint(map(text, node.output)):
                    positions = (0,)
                elif (called := function_label(node.domain, node.op_type, node.overload)) in bodies:
                    parameters = enumerate(map(text, bodies[called].input))
                    positions = tuple(index for index, name in parameters if name in search(called))
                found.update(text(node.input[i]) for i in positions if i < len(node.input))
        return names[label]

    return {(label, name) for label in bodies for name in search(label)}
