"""Weights in 8 bits with a scale for each output, and inputs in 8 bits with one for each row.

A row's scale comes from that row alone, so a sentence does not depend on its batch.
"""

import torch
from torch import Tensor, nn

from translator._search.operators import OPSET, Matrix

LARGEST = 127


def weight_scales(weight: Tensor) -> Tensor:
    """For each row of (outputs, inputs), the value of one integer step.

    x86 processors without VNNI multiply two neighbouring weights by inputs of up to 255 and add
    the products in 16 bits, with saturation. The scale keeps any such sum in range, so that every
    processor computes the same integers.
    """
    pairs = torch.unflatten(nn.functional.pad(weight, (0, weight.shape[1] % 2)), 1, (-1, 2))
    largest = torch.maximum(pairs.clamp(min=0).sum(2), -pairs.clamp(max=0).sum(2)).amax(1)
    return torch.where(largest > 0, largest / LARGEST, 1.0)


def to_bytes(x: Tensor, step: Tensor, zero: Tensor) -> Tensor:
    if not torch.onnx.is_in_onnx_export():
        return ((x / step).nan_to_num().round() + zero).clamp(0, 255).to(torch.uint8)
    return torch.onnx.ops.symbolic(
        "QuantizeLinear", (x, step, zero), dtype=torch.uint8, shape=x.shape, version=OPSET
    )


def integer_product(x: Tensor, weight: Tensor, zero: Tensor) -> Tensor:
    if not torch.onnx.is_in_onnx_export():
        return ((x.double() - zero) @ weight.double()).int()
    shape = (*x.shape[:-1], weight.shape[1])
    return torch.onnx.ops.symbolic(
        "MatMulInteger", (x, weight, zero), dtype=torch.int32, shape=shape, version=OPSET
    )


class Int8Matrix(Matrix):
    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, is_embedding: bool = False
    ) -> None:
        scales = weight_scales(weight.detach())
        super().__init__((weight / scales[:, None]).round().to(torch.int8), bias, is_embedding)
        self.scales = nn.Buffer(scales)

    def factors(self, x: Tensor, never_negative: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The product in whole numbers, and the scales of its columns and of its rows."""
        # After a ReLU no byte is needed for negative values, so the steps can be half the size.
        zero, steps = (0, 255) if never_negative else (128, LARGEST)
        zero_point, step = torch.tensor(zero, dtype=torch.uint8), torch.tensor(1 / steps)
        largest = (x if never_negative else x.abs()).amax(-1, keepdim=True)
        as_bytes = to_bytes(x / largest, step, zero_point)
        integers = integer_product(as_bytes, self.columns(), zero_point)
        return integers.float(), self.scales / steps, largest

    def product(self, x: Tensor, never_negative: bool) -> Tensor:
        integers, columns, rows = self.factors(x, never_negative)
        return integers * columns * rows

    def logits(self, x: Tensor) -> Tensor:
        """In the order that onnxruntime fuses, which saves two passes over the vocabulary.

        It rounds a lone row's last bit differently, and another layer would magnify that.
        """
        integers, columns, rows = self.factors(x, never_negative=False)
        product = integers * (rows * columns)
        # onnxruntime would fuse an addition too, and then scale the bias by the row's scale.
        return product if self.bias is None else product - -self.bias

    def look_up(self, ids: Tensor) -> Tensor:
        return super().look_up(ids).float() * nn.functional.embedding(ids, self.scales[:, None])
