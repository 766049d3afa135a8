"""One decoding step over the weights of a Hugging Face T5, with plain tensors as its cache.

States are (sentence, beam, channel), so a sentence's beams share its encoded source.
"""

import torch
from torch import Tensor, nn
from transformers import T5ForConditionalGeneration

# Keys (row, head, channel, position) and values (row, head, position, channel).
Memory = tuple[Tensor, Tensor]
IMPOSSIBLE = -1e9


def attend(query: Tensor, memory: Memory, bias: Tensor) -> Tensor:
    keys, values = memory
    return (query @ keys + bias).softmax(-1) @ values


class DecoderBlock(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.own, self.source, self.feed_forward = block.layer
        self.heads = self.own.SelfAttention.n_heads
        self.channels = self.own.SelfAttention.key_value_proj_dim

    def split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, self.channels)).transpose(1, 2)

    def remember(self, encoded: Tensor) -> Memory:
        attention = self.source.EncDecAttention
        keys, values = (
            self.split_heads(attention.k(encoded)),
            self.split_heads(attention.v(encoded)),
        )
        return keys.transpose(2, 3), values

    def forward(
        self, x: Tensor, cache: Memory, distance_bias: Tensor, source: Memory, padding_bias: Tensor
    ) -> tuple[Tensor, Memory]:
        attention, normed = self.own.SelfAttention, self.own.layer_norm(x)
        as_row, as_column = (-1, self.heads, 1, self.channels), (-1, self.heads, self.channels, 1)
        cache = (
            torch.cat([cache[0], attention.k(normed).reshape(as_column)], 3),
            torch.cat([cache[1], attention.v(normed).reshape(as_row)], 2),
        )
        mixed = attend(attention.q(normed).reshape(as_row), cache, distance_bias)
        x = x + attention.o(mixed.reshape(-1, x.shape[1], self.heads * self.channels))

        attention, normed = self.source.EncDecAttention, self.source.layer_norm(x)
        mixed = attend(self.split_heads(attention.q(normed)), source, padding_bias)
        x = x + attention.o(mixed.transpose(1, 2).flatten(2))
        return self.feed_forward(x), cache


class StepwiseT5(nn.Module):
    def __init__(self, model: T5ForConditionalGeneration, max_new_tokens: int) -> None:
        super().__init__()
        self.config, self.max_new_tokens = model.config, max_new_tokens
        self.encoder, self.embedding = model.encoder, model.decoder.embed_tokens
        self.blocks = nn.ModuleList(DecoderBlock(block) for block in model.decoder.block)
        self.norm, self.head = model.decoder.final_layer_norm, model.lm_head
        self.scale = self.config.d_model**-0.5 if self.config.scale_decoder_outputs else 1.0
        first = model.decoder.block[0].layer[0].SelfAttention
        # The bias depends on distance alone, so its last row holds every step's.
        biases = first.compute_bias(max_new_tokens, max_new_tokens)
        self.distance_bias = nn.Buffer(biases[:, :, -1:].detach().clone())

    def encode(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[list[Memory], Tensor]:
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        padding_bias = IMPOSSIBLE * (attention_mask[:, None, None, :] == 0)
        return [block.remember(encoded) for block in self.blocks], padding_bias

    def empty_caches(self, rows: int) -> list[Memory]:
        heads, channels, empty = self.config.num_heads, self.config.d_kv, self.head.weight.new_zeros
        return [
            (empty(rows, heads, channels, 0), empty(rows, heads, 0, channels)) for _ in self.blocks
        ]

    def forward(
        self, last: Tensor, step: int, caches: list[Memory], encoded: tuple[list[Memory], Tensor]
    ) -> tuple[Tensor, list[Memory]]:
        """The logits that follow the tokens `last`, and the caches grown by them."""
        sources, padding_bias = encoded
        seen = torch.arange(caches[0][1].shape[2] + 1, device=last.device)
        distance_bias = self.distance_bias.index_select(3, seen + (self.max_new_tokens - 1 - step))
        x, grown = self.embedding(last), []
        for block, cache, source in zip(self.blocks, caches, sources, strict=True):
            x, cache = block(x, cache, distance_bias, source, padding_bias)
            grown.append(cache)
        return self.head(self.norm(x) * self.scale), grown
