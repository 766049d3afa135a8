"""A trained Transformer rearranged for decoding: an encoder that skips padding, and one step.

Decoder states are (sentence, beam, channel), so a sentence's beams share its encoded source.
They share one cache too. It holds the keys and values of every beam of every step, in the order
of their making, and a mask shows each beam its own ancestors. So choosing new beams reorders the
small mask, and never the cache.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from translator._models.transformer import (
    HIDDEN,
    Attention,
    FeedForward,
    Layer,
    Residual,
    Stack,
    Transformer,
    beside,
    bias_by_distance,
    join_heads,
    split_heads,
)
from translator._search.operators import Matrix, attend

# Keys and values for each decoder layer. The cache's are (sentence, position, channel).
Memory = list[tuple[Tensor, Tensor]]


class Source(NamedTuple):
    """What the decoder sees of a batch."""

    # Keys are (sentence, head, channel, position), and values (sentence, head, position, channel).
    memory: Memory
    # (sentence, 1, 1, position): `HIDDEN` at padding.
    mask: Tensor


def joined(kind: type[Matrix], *linears: nn.Linear) -> Matrix:
    """Several products with one input, as one."""
    biases: list[Tensor] = [linear.bias for linear in linears if linear.bias is not None]
    weight = torch.cat([linear.weight for linear in linears])
    return kind(weight, torch.cat(biases) if biases else None)


def scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


class Block(nn.Module):
    """A `Residual` taken apart, so that a cache can be used between its halves."""

    def __init__(self, residual: Residual, kind: type[Matrix]) -> None:
        super().__init__()
        self.norm, self.pre_norm = residual.norm, residual.pre_norm
        self.output = joined(kind, cast(nn.Linear, residual.block.output))

    def enter(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.norm(x)) if self.pre_norm else x

    def leave(self, x: Tensor, inner: Tensor, never_negative: bool = False) -> Tensor:
        x = x + self.output(inner, never_negative)
        return x if self.pre_norm else cast(Tensor, self.norm(x))


class AttentionBlock(Block):
    def __init__(self, residual: Residual, kind: type[Matrix], crosses: bool) -> None:
        super().__init__(residual, kind)
        its = cast(Attention, residual.block)
        self.heads, self.scale, self.inner = its.heads, its.scale, its.query.out_features
        self.input = joined(kind, its.query, *([] if crosses else [its.key, its.value]))

    def project(self, x: Tensor) -> Sequence[Tensor]:
        """Self-attention's query, keys and values."""
        return torch.split(self.input(self.enter(x)), self.inner, -1)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        return attend(query, keys, values, bias, self.heads, self.scale)

    def attend_to_source(self, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """Plain products, on keys that were scaled and transposed once for all steps."""
        query = split_heads(self.input(self.enter(x)), self.heads)
        return self.leave(x, join_heads((query @ keys + mask).softmax(3) @ values))


class FeedForwardBlock(Block):
    def __init__(self, residual: Residual, kind: type[Matrix]) -> None:
        super().__init__(residual, kind)
        its = cast(FeedForward, residual.block)
        self.activation, self.hidden, self.gated = (
            its.activation,
            its.input.out_features,
            its.gate is not None,
        )
        self.input = joined(kind, its.input, *([] if its.gate is None else [its.gate]))

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.input(self.enter(x))
        if self.gated:
            hidden, gate = torch.split(hidden, self.hidden, -1)
            return self.leave(x, self.activation(hidden) * gate)
        return self.leave(x, self.activation(hidden), self.activation is nn.functional.relu)


class StepwiseLayer(nn.Module):
    def __init__(self, layer: Layer, kind: type[Matrix]) -> None:
        super().__init__()
        self.own = AttentionBlock(layer.self_attention, kind, crosses=False)
        if hasattr(layer, "cross_attention"):
            self.cross = AttentionBlock(layer.cross_attention, kind, crosses=True)
            its = cast(Attention, layer.cross_attention.block)
            self.memory = joined(kind, its.key, its.value)
        self.feed_forward = FeedForwardBlock(layer.feed_forward, kind)


class StepwiseStack(nn.Module):
    def __init__(self, stack: Stack, embedding: Matrix, kind: type[Matrix]) -> None:
        super().__init__()
        self.embedding, self.embedding_scale = embedding, stack.embedding_scale
        self.embedding_norm, self.norm = stack.embedding_norm, stack.norm
        self.positions = None if stack.positions is None else nn.Buffer(stack.positions.detach())
        distances = None if stack.distance_bias is None else stack.distance_bias.table().detach()
        self.distances = None if distances is None else nn.Buffer(distances.contiguous())
        self.layers: Any = nn.ModuleList(StepwiseLayer(layer, kind) for layer in stack)

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = scaled(self.embedding.look_up(ids), self.embedding_scale)
        if self.positions is not None:
            x = x + nn.functional.embedding(positions, self.positions)
        return x if self.embedding_norm is None else cast(Tensor, self.embedding_norm(x))


class StepwiseTransformer(nn.Module):
    def __init__(
        self, network: Transformer, output_bias: Tensor | None, kind: type[Matrix]
    ) -> None:
        super().__init__()
        self.architecture = shape = network.architecture
        self.output = kind(network.output.weight, output_bias, is_embedding=shape.tie_output)
        target = source = (
            self.output
            if shape.tie_output
            else kind(network.decoder.embedding.weight, is_embedding=True)
        )
        if not shape.share_embeddings:
            source = kind(network.encoder.embedding.weight, is_embedding=True)
        self.encoder = StepwiseStack(network.encoder, source, kind)
        self.decoder = StepwiseStack(network.decoder, target, kind)
        self.neighbours = network.neighbours and joined(kind, network.neighbours.mix)

    def encode(self, src: Tensor, real: Tensor) -> Source:
        """Only attention sees the padded layout. All else runs on the real tokens, as one list."""
        encoder, length = self.encoder, src.shape[1]
        places = real.flatten().nonzero()[:, 0]
        # A padded place takes some real token's values, which the mask then hides.
        tokens = (real.flatten().cumsum(0) - 1).clamp(min=0).reshape(src.shape)

        def pack(padded: Tensor) -> Tensor:
            return padded.flatten(0, 1).index_select(0, places)

        def pad(packed: Tensor) -> Tensor:
            return nn.functional.embedding(tokens, packed)

        x = encoder.embed(pack(src), pack(torch.arange(length, device=src.device).expand_as(src)))
        if self.neighbours is not None:
            x = x + self.neighbours(pack(beside(pad(x), real, self.architecture.neighbours)))
        mask = torch.where(real, 0.0, HIDDEN)[:, None, None, :]
        if encoder.distances is None:
            bias = mask.expand(-1, 1, length, -1)
        else:
            bias = mask + bias_by_distance(encoder.distances, length)
        for layer in encoder.layers:
            query, keys, values = layer.own.project(x)
            mixed = layer.own.attend(pad(query), pad(keys), pad(values), bias)
            x = layer.feed_forward(layer.own.leave(x, pack(mixed)))
        x, memory = encoder.norm(x), []
        for layer in self.decoder.layers:
            keys, values = torch.split(layer.memory(x), layer.cross.inner, -1)
            keys = torch.unflatten(pad(scaled(keys, layer.cross.scale)), 2, (layer.cross.heads, -1))
            memory.append((keys.permute(0, 2, 3, 1), split_heads(pad(values), layer.cross.heads)))
        return Source(memory, mask)

    def empty_cache(self, batch: int) -> Memory:
        shapes = [(batch, 0, layer.own.inner) for layer in self.decoder.layers]
        zeros = partial(torch.zeros, device=self.output.weight.device)
        return [(zeros(shape), zeros(shape)) for shape in shapes]

    def step(
        self,
        last: Tensor,
        step: Tensor,
        cache: Memory,
        visible: Tensor,
        made_at: Tensor,
        source: Source,
    ) -> tuple[Tensor, Memory]:
        """The logits that follow each beam's `last` token, and the cache grown by those tokens.

        `visible` (sentence, beam, entry) hides the entries of the grown cache that are not a
        beam's own. `made_at` (entry) is the step that made each one.
        """
        decoder = self.decoder
        bias = visible[:, None]
        if decoder.distances is not None:
            offsets = (made_at - step + self.architecture.max_distance).clamp(min=0)
            bias = bias + decoder.distances[:, None].index_select(2, offsets)
        x, grown = decoder.embed(last, step), []
        for layer, past, memory in zip(decoder.layers, cache, source.memory, strict=True):
            query, keys, values = layer.own.project(x)
            keys, values = torch.cat([past[0], keys], 1), torch.cat([past[1], values], 1)
            grown.append((keys, values))
            x = layer.own.leave(x, layer.own.attend(query, keys, values, bias))
            x = layer.feed_forward(layer.cross.attend_to_source(x, *memory, source.mask))
        return self.output.logits(scaled(decoder.norm(x), self.architecture.output_scale)), grown
