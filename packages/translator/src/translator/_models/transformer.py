"""The Transformer as it is trained. `Architecture` makes it ours, Marian, M2M100, mBART or T5."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from translator._models.architecture import Activation, Architecture, StackShape

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}
# Added to an attention score, this hides the position.
HIDDEN = -1e9


def make_norm(architecture: Architecture) -> nn.Module:
    kind = nn.RMSNorm if architecture.norm == "rms" else nn.LayerNorm
    return kind(architecture.width, architecture.norm_eps)


class Attention(nn.Module):
    def __init__(self, architecture: Architecture, shape: StackShape) -> None:
        super().__init__()
        width, inner, bias = architecture.width, shape.heads * shape.head_width, architecture.bias
        self.heads = shape.heads
        self.scale: float = shape.head_width**-0.5 if architecture.scale_attention else 1.0
        self.query, self.key, self.value = (nn.Linear(width, inner, bias) for _ in range(3))
        self.output = nn.Linear(inner, width, bias)

    def forward(self, x: Tensor, bias: Tensor, memory: Tensor | None = None) -> Tensor:
        memory = x if memory is None else memory
        projected = self.query(x), self.key(memory), self.value(memory)
        output: Tensor = self.output(attend(*projected, bias, self.heads, self.scale))
        return output


def attend(
    query: Tensor, keys: Tensor, values: Tensor, bias: Tensor, heads: int, scale: float
) -> Tensor:
    """Attention over tensors of shape (sentence, position, heads * channel)."""
    query, keys, values = (split_heads(x, heads) for x in (query, keys, values))
    return join_heads(F.scaled_dot_product_attention(query, keys, values, bias, scale=scale))


def split_heads(x: Tensor, heads: int) -> Tensor:
    """To (sentence, head, position, channel)."""
    return torch.unflatten(x, 2, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class FeedForward(nn.Module):
    def __init__(self, architecture: Architecture, shape: StackShape, dropout: float) -> None:
        super().__init__()
        width, bias = architecture.width, architecture.bias
        self.activation, self.dropout = ACTIVATIONS[architecture.activation], nn.Dropout(dropout)
        self.input = nn.Linear(width, shape.hidden, bias)
        self.gate = nn.Linear(width, shape.hidden, bias) if architecture.gated else None
        self.output = nn.Linear(shape.hidden, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.input(x))
        output: Tensor = self.output(hidden if self.gate is None else hidden * self.gate(x))
        return cast(Tensor, self.dropout(output))


class Residual(nn.Module):
    """A block with its normalisation and its skip connection."""

    def __init__(self, architecture: Architecture, block: nn.Module) -> None:
        super().__init__()
        self.block, self.norm, self.pre_norm = block, make_norm(architecture), architecture.pre_norm

    def forward(self, x: Tensor, *arguments: Tensor) -> Tensor:
        if self.pre_norm:
            return torch.add(x, self.block(self.norm(x), *arguments))
        return cast(Tensor, self.norm(x + self.block(x, *arguments)))


class Layer(nn.Module):
    def __init__(
        self, architecture: Architecture, shape: StackShape, dropout: float, decodes: bool
    ) -> None:
        super().__init__()
        self.self_attention = Residual(architecture, Attention(architecture, shape))
        if decodes:
            self.cross_attention = Residual(architecture, Attention(architecture, shape))
        self.feed_forward = Residual(architecture, FeedForward(architecture, shape, dropout))


class Neighbours(nn.Module):
    """Adds to each position what stands beside it, which attention is slow to learn to find."""

    def __init__(self, reach: int, width: int) -> None:
        super().__init__()
        self.reach = reach
        self.mix = nn.Linear(2 * reach * width, width, bias=False)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        return torch.add(x, self.mix(beside(x, real, self.reach)))


def beside(x: Tensor, real: Tensor, reach: int) -> Tensor:
    """For each position, the states of its neighbours, joined along the channels."""
    padded = F.pad(x * real[:, :, None], (0, 0, reach, reach))
    starts = [start for start in range(2 * reach + 1) if start != reach]
    return torch.cat([padded[:, start : start + x.shape[1]] for start in starts], 2)


class DistanceBias(nn.Module):
    """T5's bias for each head, by how far a key stands after its query."""

    def __init__(self, architecture: Architecture, heads: int, looks_ahead: bool) -> None:
        super().__init__()
        self.max_distance = reach = architecture.max_distance
        self.weight = nn.Parameter(torch.zeros(architecture.distance_buckets, heads))
        count = architecture.distance_buckets // (2 if looks_ahead else 1)
        offset = torch.arange(-reach, reach + 1, device="cpu")
        distance = offset.abs() if looks_ahead else (-offset).clamp(min=0)
        # Near distances have a bucket each; far ones share buckets that grow by a factor.
        exact = count // 2
        growth = (distance.clamp(min=1) / exact).log() / math.log(reach / exact)
        far = (exact + (growth * (count - exact)).long()).clamp(max=count - 1)
        buckets = torch.where(distance < exact, distance, far) + count * looks_ahead * (offset > 0)
        self.buckets = nn.Buffer(buckets, persistent=False)

    def table(self) -> Tensor:
        """(head, offset + `max_distance`)."""
        return self.weight[self.buckets].T

    def forward(self, length: int) -> Tensor:
        return bias_by_distance(self.table(), length)


def bias_by_distance(table: Tensor, length: int) -> Tensor:
    """(head, query, key), from a `DistanceBias.table`."""
    reach, positions = table.shape[1] // 2, torch.arange(length, device=table.device)
    return table[:, (positions - positions[:, None]).clamp(-reach, reach) + reach]


class Stack(nn.Module):
    """The encoder's or the decoder's parts."""

    def __init__(self, architecture: Architecture, dropout: float, decodes: bool) -> None:
        super().__init__()
        shape = architecture.decoder if decodes else architecture.encoder
        self.embedding_scale, self.dropout = architecture.embedding_scale, nn.Dropout(dropout)
        self.embedding = nn.Embedding(shape.vocab_size, architecture.width)
        self.positions, self.distance_bias = None, None
        if architecture.positions == "relative":
            self.distance_bias = DistanceBias(architecture, shape.heads, looks_ahead=not decodes)
        else:
            table = torch.zeros(architecture.max_positions, architecture.width)
            self.positions = nn.Parameter(table, architecture.positions == "learned")
        self.embedding_norm = make_norm(architecture) if architecture.embedding_norm else None
        self.layers = nn.ModuleList(
            Layer(architecture, shape, dropout, decodes) for _ in range(shape.layers)
        )
        self.norm = make_norm(architecture) if architecture.pre_norm else nn.Identity()

    def __iter__(self) -> Iterator[Layer]:
        return cast(Iterator[Layer], iter(self.layers))

    def embed(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer's input, and self-attention's bias: `mask` with any bias by distance."""
        x = self.embedding(ids) * self.embedding_scale
        if self.positions is not None:
            x = x + self.positions[: ids.shape[1]]
        if self.embedding_norm is not None:
            x = self.embedding_norm(x)
        bias = mask if self.distance_bias is None else mask + self.distance_bias(ids.shape[1])
        return self.dropout(x), bias


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = Stack(architecture, dropout, decodes=False)
        self.decoder = Stack(architecture, dropout, decodes=True)
        width, reach = architecture.width, architecture.neighbours
        self.neighbours = Neighbours(reach, width) if reach else None
        self.output = nn.Embedding(architecture.decoder.vocab_size, width)
        bias = torch.zeros(architecture.decoder.vocab_size)
        self.output_bias = nn.Buffer(bias) if architecture.output_bias else None
        if architecture.share_embeddings:
            self.encoder.embedding = self.decoder.embedding
        if architecture.tie_output:
            self.output = self.decoder.embedding

    def forward(self, src: Tensor, real: Tensor, tgt: Tensor) -> Tensor:
        """The state at each target position, which `output` turns into logits.

        `real` is false where `src` is padding.
        """
        padding = HIDDEN * ~real[:, None, None, :]
        source, bias = self.encoder.embed(src, padding)
        if self.neighbours is not None:
            source = self.neighbours(source, real)
        for layer in self.encoder:
            source = layer.feed_forward(layer.self_attention(source, bias))
        source = self.encoder.norm(source)

        future = torch.full((tgt.shape[1],) * 2, HIDDEN, device=tgt.device).triu(1)
        x, bias = self.decoder.embed(tgt, future[None, None])
        for layer in self.decoder:
            x = layer.cross_attention(layer.self_attention(x, bias), padding, source)
            x = layer.feed_forward(x)
        return torch.mul(self.decoder.norm(x), self.architecture.output_scale)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output.weight, self.output_bias)
