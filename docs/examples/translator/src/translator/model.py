"""A small pre-norm Transformer whose one embedding serves source, target and output."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from translator.recipes import Recipe

# Keys and values, each (row, head, position, channel).
Memory = tuple[Tensor, Tensor]


class Attention(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.head_shape = (recipe.heads, recipe.width // recipe.heads)
        self.query, self.key, self.value, self.output = (
            nn.Linear(recipe.width, recipe.width, bias=False) for _ in range(4)
        )
        nn.init.zeros_(self.output.weight)

    def split_heads(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, 2, self.head_shape).transpose(1, 2)

    def remember(self, x: Tensor) -> Memory:
        return self.split_heads(self.key(x)), self.split_heads(self.value(x))

    def forward(
        self, x: Tensor, memory: Memory, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        query = self.split_heads(self.query(x))
        mixed = F.scaled_dot_product_attention(query, *memory, attn_mask=mask, is_causal=causal)
        output: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return output


class FeedForward(nn.Sequential):
    def __init__(self, recipe: Recipe) -> None:
        output = nn.Linear(recipe.hidden, recipe.width, bias=False)
        nn.init.zeros_(output.weight)
        super().__init__(
            nn.LayerNorm(recipe.width),
            nn.Linear(recipe.width, recipe.hidden, bias=False),
            nn.ReLU(inplace=True),
            output,
            nn.Dropout(recipe.dropout),
        )


class Neighbours(nn.Module):
    """Adds to each position what stands beside it, which attention is slow to learn to find."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.reach = recipe.neighbours
        self.mix = nn.Linear(2 * self.reach * recipe.width, recipe.width, bias=False)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        padded = F.pad(x * real[:, :, None], (0, 0, self.reach, self.reach))
        starts = [start for start in range(2 * self.reach + 1) if start != self.reach]
        beside = torch.cat([padded[:, start : start + x.shape[1]] for start in starts], 2)
        return torch.add(x, self.mix(beside))


class EncoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(recipe.width)
        self.attention = Attention(recipe)
        self.feed_forward = FeedForward(recipe)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(x)
        x = x + self.attention(normed, self.attention.remember(normed), mask)
        return torch.add(x, self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.own_norm, self.source_norm = nn.LayerNorm(recipe.width), nn.LayerNorm(recipe.width)
        self.own_attention, self.source_attention = Attention(recipe), Attention(recipe)
        self.feed_forward = FeedForward(recipe)

    def forward(
        self, x: Tensor, source: Memory, mask: Tensor, cache: Memory | None = None
    ) -> tuple[Tensor, Memory]:
        """Decode a whole target, or one more position after those in `cache`."""
        normed = self.own_norm(x)
        keys, values = self.own_attention.remember(normed)
        if cache is not None:
            keys, values = torch.cat([cache[0], keys], 2), torch.cat([cache[1], values], 2)
        x = x + self.own_attention(normed, (keys, values), causal=cache is None)
        x = x + self.source_attention(self.source_norm(x), source, mask)
        return x + self.feed_forward(x), (keys, values)


class Transformer(nn.Module):
    def __init__(self, recipe: Recipe, vocab_size: int, pad_id: int | None) -> None:
        super().__init__()
        assert pad_id is not None
        self.pad_id = pad_id
        self.embedding = nn.Embedding(vocab_size, recipe.width)
        nn.init.normal_(self.embedding.weight, std=recipe.width**-0.5)
        self.frequencies = nn.Buffer(1000 ** -torch.linspace(0, 1, recipe.width // 2))
        self.dropout = nn.Dropout(recipe.dropout)
        self.neighbours = Neighbours(recipe)
        self.encoder = nn.ModuleList(EncoderLayer(recipe) for _ in range(recipe.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(recipe) for _ in range(recipe.decoder_layers))
        self.encoder_norm = nn.LayerNorm(recipe.width)
        self.decoder_norm = nn.LayerNorm(recipe.width)
        # With all signs alike, the shared embedding would begin by predicting the last token again.
        self.decoder_norm.weight.data[::2] = -1

    def embed(self, ids: Tensor, start: int = 0) -> Tensor:
        positions = torch.arange(ids.shape[1], device=ids.device) + start
        angles = positions[:, None] * self.frequencies
        scaled = self.embedding(ids) * self.embedding.embedding_dim**0.5
        x: Tensor = self.dropout(scaled + torch.cat([angles.sin(), angles.cos()], 1))
        return x

    def encode(self, src: Tensor) -> tuple[list[Memory], Tensor]:
        """What each decoder layer sees of the source, and the mask of its real tokens."""
        real = src != self.pad_id
        x, mask = self.neighbours(self.embed(src), real), real[:, None, None, :]
        for layer in self.encoder:
            x = layer(x, mask)
        x = self.encoder_norm(x)
        layers = cast(list[DecoderLayer], self.decoder)
        return [layer.source_attention.remember(x) for layer in layers], mask

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        """The state at each target position; the embedding turns it into logits."""
        sources, mask = self.encode(src)
        x = self.embed(tgt)
        for layer, source in zip(self.decoder, sources, strict=True):
            x, _ = layer(x, source, mask)
        states: Tensor = self.decoder_norm(x)
        return states

    def step(
        self, last: Tensor, position: int, sources: list[Memory], mask: Tensor, caches: list[Memory]
    ) -> tuple[Tensor, list[Memory]]:
        """The next token's log-probabilities after `last`, and the caches grown by it."""
        x = self.embed(last[:, None], position)
        grown = []
        for layer, source, cache in zip(self.decoder, sources, caches, strict=True):
            x, cache = layer(x, source, mask, cache)
            grown.append(cache)
        return F.linear(self.decoder_norm(x[:, 0]), self.embedding.weight).log_softmax(1), grown
