"""Greedy and beam search as plain Python. Both give the tokens of `generate`."""

import torch
from t5_decoder import IMPOSSIBLE, StepwiseT5
from torch import Tensor, nn


class Greedy(nn.Module):
    def __init__(self, t5: StepwiseT5) -> None:
        super().__init__()
        self.t5 = t5

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        config, batch = self.t5.config, input_ids.shape[0]
        encoded = self.t5.encode(input_ids, attention_mask)
        caches = self.t5.empty_caches(batch)
        tokens = last = input_ids.new_full((batch, 1), config.decoder_start_token_id)
        finished = torch.zeros_like(last, dtype=torch.bool)
        for step in range(self.t5.max_new_tokens):
            logits, caches = self.t5(last, step, caches, encoded)
            last = logits.argmax(2).masked_fill(finished, config.pad_token_id)
            tokens = torch.cat([tokens, last], 1)
            finished = finished | (last == config.eos_token_id)
            if finished.all():
                break
        return tokens


def pick(rows: Tensor, choices: Tensor) -> Tensor:
    """For each sentence, the token rows that `choices` names."""
    return rows[torch.arange(rows.shape[0], device=rows.device)[:, None], choices]


class Beam(nn.Module):
    """Follows `generate`'s defaults: a length penalty of 1, and `early_stopping=False`."""

    def __init__(self, t5: StepwiseT5, beams: int) -> None:
        super().__init__()
        self.t5, self.beams = t5, beams

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        config, batch, beams = self.t5.config, input_ids.shape[0], self.beams
        limit, device = self.t5.max_new_tokens, input_ids.device
        encoded = self.t5.encode(input_ids, attention_mask)
        caches = self.t5.empty_caches(batch * beams)
        first_beam = torch.arange(batch, device=device)[:, None] * beams

        last = input_ids.new_full((batch, beams), config.decoder_start_token_id)
        live = input_ids.new_full((batch, beams, limit + 1), config.pad_token_id)
        live[:, :, 0] = last
        live_scores = IMPOSSIBLE * (torch.arange(beams, device=device) != 0).expand(batch, beams)
        ended, ended_scores = live.clone(), torch.full_like(live_scores, IMPOSSIBLE)
        settled = torch.zeros_like(first_beam, dtype=torch.bool)
        for step in range(limit):
            logits, caches = self.t5(last, step, caches, encoded)
            # Twice the beam, so that enough go on even if every hypothesis also ends here.
            totals = logits.log_softmax(2) + live_scores[:, :, None]
            scores, choices = totals.flatten(1).topk(2 * beams)
            parents, words = choices // config.vocab_size, choices % config.vocab_size
            candidates = pick(live, parents)
            candidates[:, :, step + 1] = words
            ends = (words == config.eos_token_id) | (step + 1 == limit)

            offers = torch.where(ends & ~settled, scores / (step + 1), IMPOSSIBLE)[:, :beams]
            ended_scores, kept = torch.cat([ended_scores, offers], 1).topk(beams)
            ended = pick(torch.cat([ended, candidates], 1), kept)

            live_scores, kept = scores.masked_fill(ends, IMPOSSIBLE).topk(beams)
            live, last = pick(candidates, kept), words.gather(1, kept)
            rows = (first_beam + parents.gather(1, kept)).flatten()
            caches = [(k.index_select(0, rows), v.index_select(0, rows)) for k, v in caches]

            settled = settled | (live_scores[:, :1] / (step + 1) <= ended_scores[:, -1:])
            if settled.all():
                break
        return ended[:, 0]
