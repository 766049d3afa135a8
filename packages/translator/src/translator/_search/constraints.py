"""The generation settings that rule tokens out or make them less likely.

Each costs a pass over the whole vocabulary, so only those that a model sets enter its file.
"""

import math

import torch
from torch import Tensor, nn

from translator._models.architecture import SearchSettings

IMPOSSIBLE = -math.inf


def ban(ids: list[int], vocab_size: int) -> Tensor:
    """Added to logits, this rules the ids out."""
    return torch.zeros(vocab_size).index_fill(0, torch.tensor(ids, dtype=torch.long), IMPOSSIBLE)


def fixed_ban(settings: SearchSettings, vocab_size: int) -> Tensor | None:
    """For the tokens that are never written."""
    ids = [ids[0] for ids in settings.banned if len(ids) == 1]
    return ban(ids, vocab_size) if ids else None


def last_tokens(tokens: Tensor, count: int) -> Tensor:
    """The last `count` tokens of each beam, with -1 for those before its start."""
    padded = torch.cat([torch.full_like(tokens[:, :, :1], -1).expand(-1, -1, count), tokens], 2)
    return padded.index_select(2, torch.arange(count, device=tokens.device) + tokens.shape[2])


def ban_where(scores: Tensor, ids: Tensor, condition: Tensor) -> Tensor:
    return scores.scatter_add(2, ids, torch.where(condition, IMPOSSIBLE, 0.0))


class Constraints(nn.Module):
    def __init__(self, settings: SearchSettings, vocab_size: int) -> None:
        super().__init__()
        self.settings = settings
        # Where the softmax comes after the bans, the output layer's bias already holds this one.
        fixed = None if settings.renormalize else fixed_ban(settings, vocab_size)
        self.fixed_ban = None if fixed is None else nn.Buffer(fixed)
        self.end_ban = nn.Buffer(ban(list(settings.end_ids), vocab_size))
        self.first_ban = nn.Buffer(ban(list(settings.banned_first), vocab_size))
        phrases = [ids for ids in settings.banned if len(ids) > 1]
        self.longest_phrase = longest = max(map(len, phrases), default=0)
        # Aligned at their ends; -2 stands for any token.
        rows = [[-2] * (longest - len(ids)) + list(ids) for ids in phrases]
        self.phrases = nn.Buffer(torch.tensor(rows, dtype=torch.long))

    def forward(self, logits: Tensor, tokens: Tensor, step: Tensor, greedy: Tensor) -> Tensor:
        """Log-probabilities of what may follow `tokens`, which begin with the start token."""
        settings = self.settings
        if settings.repetition_penalty != 1:
            scores = self.penalize_repeats(logits, tokens, greedy)
        else:
            scores = logits if settings.renormalize else logits.log_softmax(2)
        if self.fixed_ban is not None:
            scores = scores + self.fixed_ban
        if settings.min_length:
            scores = scores + torch.where(step < settings.min_length, self.end_ban, 0.0)
        if settings.banned_first:
            first = 0 if settings.forced_first_id is None else 1
            scores = scores + torch.where(step == first, self.first_ban, 0.0)
        if settings.no_repeat_ngram_size:
            scores = self.ban_repeated_ngrams(scores, tokens)
        if self.longest_phrase:
            scores = self.ban_phrases(scores, tokens)
        return scores.log_softmax(2) if settings.renormalize else scores

    def penalize_repeats(self, logits: Tensor, tokens: Tensor, greedy: Tensor) -> Tensor:
        """As in transformers, a greedy search penalises logits, and a beam log-probabilities."""
        penalty = self.settings.repetition_penalty
        scores = torch.where(greedy, logits, logits.log_softmax(2))
        seen = scores.gather(2, tokens)
        scores = scores.scatter(2, tokens, torch.where(seen < 0, seen * penalty, seen / penalty))
        return torch.where(greedy, scores.log_softmax(2), scores)

    def ban_repeated_ngrams(self, scores: Tensor, tokens: Tensor) -> Tensor:
        """Rule out each earlier token that followed the same tokens as the next one will."""
        size = self.settings.no_repeat_ngram_size
        positions = torch.arange(tokens.shape[2], device=tokens.device)
        repeats = (positions >= size - 1).expand_as(tokens)
        recent = last_tokens(tokens, size)
        for back in range(1, size):
            earlier = tokens.index_select(2, (positions - back).clamp(min=0))
            repeats = repeats & (earlier == recent[:, :, size - back, None])
        return ban_where(scores, tokens, repeats)

    def ban_phrases(self, scores: Tensor, tokens: Tensor) -> Tensor:
        beginnings, endings = self.phrases[:, :-1], self.phrases[:, -1]
        recent = last_tokens(tokens, self.longest_phrase - 1)[:, :, None]
        begun = ((recent == beginnings) | (beginnings == -2)).all(3)
        return ban_where(scores, endings.expand_as(begun), begun)
