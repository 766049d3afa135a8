"""Moving weights into the loop body that multiplies by them.

onnxruntime packs a product's weights once, on loading, only if they lie in the product's own graph
or the one around it. Two loops deep, it would pack them again at every step, at half the speed.
"""

from typing import Any

PRODUCTS = {"MatMul", "MatMulInteger", "Gemm"}


def place_weights(graph: Any) -> None:
    """For an `onnx_ir.Graph`. A tied embedding stays, and only its transposition moves."""
    for node in list(graph.all_nodes()):
        if node.op_type not in PRODUCTS or node.graph is graph:
            continue
        weight = node.inputs[1]
        if any(user.graph is not node.graph for user in weight.consumers()):
            continue
        if weight.is_initializer() and weight.graph is graph:
            del graph.initializers[weight.name]
            node.graph.register_initializer(weight)
        elif (maker := weight.producer()) and maker.op_type == "Transpose":
            maker.graph.remove(maker)
            node.graph.insert_before(node.graph[0], maker)
