"""A small attention decoder with a batched beam search, written as a user would."""

import torch
from torch import nn

WIDTH, HEADS, WORDS, END = 16, 2, 11, 1


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x, memory, cache, step, grow):
        query, key, value = self.project(x).view(-1, 3, HEADS, 1, WIDTH // HEADS).unbind(1)
        if not grow:
            cache[0][:, :, step] = key[:, :, 0]
            cache[1][:, :, step] = value[:, :, 0]
            keys, values = cache[0][:, :, : step + 1], cache[1][:, :, : step + 1]
        elif cache is None:
            keys, values = cache = key, value
        else:
            keys, values = cache = torch.cat([cache[0], key], 2), torch.cat([cache[1], value], 2)
        x = x + nn.functional.scaled_dot_product_attention(query, keys, values).reshape(-1, WIDTH)
        weights = (memory @ x[:, :, None]).softmax(1)
        return self.norm(x + self.mix((weights * memory).sum(1))), cache


class BeamSearch(nn.Module):
    def __init__(self, *, grow, traced_bound, beams=3):
        super().__init__()
        torch.manual_seed(0)
        self.grow, self.traced_bound, self.beams = grow, traced_bound, beams
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.register_buffer("positions", torch.randn(64, WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(2))
        self.output = nn.Linear(WIDTH, WORDS)
        self.output.bias.data[END] = 1.0

    def forward(self, source):
        batch, beams = source.shape[0], self.beams
        bound = source.shape[1] + 4 if self.traced_bound else 12
        memory = self.embed(source).repeat_interleave(beams, 0)
        shape = batch * beams, HEADS, bound, WIDTH // HEADS
        caches = [
            None if self.grow else (torch.zeros(shape), torch.zeros(shape)) for _ in self.layers
        ]
        tokens = torch.zeros(batch * beams, 1, dtype=torch.long)
        scores = torch.tensor([0.0] + [-1e9] * (beams - 1)).repeat(batch)
        done = torch.zeros(batch * beams, dtype=torch.bool)
        only_end = torch.where(torch.arange(WORDS) == END, 0.0, -1e9)
        for step in range(bound):
            x = self.embed(tokens[:, -1]) + self.positions[step]
            updated = []
            for layer, cache in zip(self.layers, caches, strict=True):
                x, cache = layer(x, memory, cache, step, self.grow)
                updated.append(cache)
            logits = self.output(x).log_softmax(-1)
            if step < 2:
                logits[:, END] = -1e9
            logits = torch.where(done[:, None], only_end, logits)
            scores, best = (scores[:, None] + logits).view(batch, -1).topk(beams)
            order = (best // WORDS + torch.arange(batch)[:, None] * beams).flatten()
            scores, word = scores.flatten(), (best % WORDS).flatten()
            tokens = torch.cat([tokens[order], word[:, None]], 1)
            done = done[order] | (word == END)
            if done.all():
                break
            caches = [(keys[order], values[order]) for keys, values in updated]
        return tokens.view(batch, beams, -1)[:, 0], scores.view(batch, beams)[:, 0]
