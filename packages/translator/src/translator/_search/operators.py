"""The operations that take nearly all of a search's time, in the form that exports best."""

from typing import cast

import torch
from torch import Tensor, nn

from translator._models import transformer

OPSET = 23
# The sizes of block that make `largest` faster than one `topk`.
BLOCK_SIZES = range(32, 512)


class Matrix(nn.Module):
    """A weight matrix of shape (outputs, inputs), in float32.

    One that is also an embedding keeps its rows together, and onnxruntime transposes it on loading.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, is_embedding: bool = False
    ) -> None:
        super().__init__()
        self.is_embedding = is_embedding
        self.weight = nn.Buffer((weight if is_embedding else weight.T).detach().contiguous())
        self.bias = None if bias is None else nn.Buffer(bias.detach())

    def columns(self) -> Tensor:
        """The weights as (inputs, outputs)."""
        return self.weight.T if self.is_embedding else self.weight

    def product(self, x: Tensor, never_negative: bool) -> Tensor:
        return x @ self.columns()

    def forward(self, x: Tensor, never_negative: bool = False) -> Tensor:
        product = self.product(x, never_negative)
        return product if self.bias is None else product + self.bias

    def logits(self, x: Tensor) -> Tensor:
        """As `forward`, for the output layer."""
        return self.forward(x)

    def look_up(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.weight)


def attend(
    query: Tensor, keys: Tensor, values: Tensor, bias: Tensor, heads: int, scale: float
) -> Tensor:
    """As `transformer.attend`. ONNX's own operator splits the heads without a transposed copy."""
    if not torch.onnx.is_in_onnx_export():
        return transformer.attend(query, keys, values, bias, heads, scale)
    return torch.onnx.ops.symbolic(
        "Attention",
        (query, keys, values, bias),
        {"q_num_heads": heads, "kv_num_heads": heads, "scale": scale},
        dtype=query.dtype,
        shape=query.shape,
        version=OPSET,
    )


def largest(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`x.topk(count)` for a (sentence, beam, token) tensor.

    It looks only in the blocks with the greatest maxima, which onnxruntime finds far sooner.
    """
    length = x.shape[2]
    sizes = [size for size in BLOCK_SIZES if length % size == 0 and size**2 <= 4 * length]
    if not sizes:
        return cast(tuple[Tensor, Tensor], tuple(x.topk(count)))
    size = max(sizes)
    blocks = torch.unflatten(x, 2, (-1, size))
    _, best = blocks.amax(3).topk(torch.sym_min(count, length // size))  # type: ignore[no-untyped-call]
    ids = (best[:, :, :, None] * size + torch.arange(size, device=x.device)).flatten(2)
    torch._check(count <= ids.shape[2])  # type: ignore[no-untyped-call]
    values, places = x.gather(2, ids).topk(count)
    return values, ids.gather(2, places)
