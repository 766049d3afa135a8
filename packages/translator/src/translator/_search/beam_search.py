"""The search of every model file, as ordinary Python. autograph-passes exports its loops.

It gives the hypotheses of transformers' beam search, and with one beam those of its greedy one.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from translator._models.model import Model
from translator._models.transformer import HIDDEN
from translator._search.constraints import IMPOSSIBLE, Constraints, fixed_ban
from translator._search.operators import Matrix, largest
from translator._search.stepwise import Memory, Source, StepwiseTransformer

EXTRA_TOKENS = 10


class Beams(NamedTuple):
    """Hypotheses for each sentence, the best first."""

    # (sentence, beam, position), from the start token on.
    tokens: Tensor
    # (sentence, beam)
    scores: Tensor


def pick(x: Tensor, beams: Tensor) -> Tensor:
    """For each sentence, the given beams of a (sentence, beam, position) tensor."""
    return x.gather(1, beams[:, :, None].expand(-1, -1, x.shape[2]))


def keep_rows(memory: Memory, rows: Tensor) -> Memory:
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in memory]


class BeamSearch(nn.Module):
    def __init__(self, model: Model, kind: type[Matrix] = Matrix) -> None:
        super().__init__()
        self.settings = settings = model.search
        self.vocab_size = vocab_size = model.network.architecture.decoder.vocab_size
        bias: Tensor | None = model.network.output_bias
        if settings.renormalize and (banned := fixed_ban(settings, vocab_size)) is not None:
            bias = banned if bias is None else bias + banned.to(bias.device)
        self.network = StepwiseTransformer(model.network, bias, kind)
        self.constraints = Constraints(settings, vocab_size)
        self.is_end = nn.Buffer(
            torch.isin(torch.arange(vocab_size), torch.tensor(settings.end_ids))
        )
        self.to(model.network.output.weight.device).eval()

    def forward(self, src: Tensor, beams: Tensor, max_length: Tensor) -> tuple[Tensor, ...]:
        """From padded source ids to the outputs of a model file, which its manual describes."""
        settings, batch, device = self.settings, src.shape[0], src.device
        # Each beam offers enough candidates to go on even if the best of them all end.
        choices = 1 + len(settings.end_ids)
        width: int = beams[0].clamp(1, self.vocab_size // choices).item()  # type: ignore[assignment]
        torch._check(width >= 1)  # type: ignore[no-untyped-call]
        greedy, real = beams == 1, src != settings.pad_id
        source, limits = self.network.encode(src, real), self.length_limits(real, max_length)

        # What is returned, for the whole batch.
        hypotheses = src.new_zeros(batch, width, 0)
        scores = torch.zeros(batch, width, device=device)
        truncated = torch.zeros(batch, dtype=torch.bool, device=device)
        # The sentences that are still searched. They start with one beam, since all would be alike.
        rows = torch.arange(batch, device=device)
        live = Beams(src.new_full((batch, 1, 1), settings.start_id), scores[:, :1])
        ended = Beams(src.new_zeros(batch, width, 1), scores + IMPOSSIBLE)
        cache = self.network.empty_cache(batch)
        visible, made_at = scores[:, :1, None][:, :, :0], src.new_zeros(0)
        step, last = src.new_zeros(1), live.tokens[:, :, 0]

        while rows.shape[0] > 0:
            done = torch.zeros_like(rows, dtype=torch.bool)
            while not done.any():
                own = torch.arange(last.shape[1], device=device)
                itself = torch.where(own == own[:, None], 0.0, HIDDEN)
                visible = torch.cat([visible, itself.expand(last.shape[0], -1, -1)], 2)
                made_at = torch.cat([made_at, step.expand(last.shape[1])])
                logits, cache = self.network.step(last, step, cache, visible, made_at, source)
                log_probs = self.constraints(logits, live.tokens, step, greedy)

                at_limit = limits <= step + 1
                totals, parents, ids = self.candidates(
                    log_probs, live.scores, choices * width, step, at_limit
                )
                step = step + 1
                tokens = torch.cat([pick(live.tokens, parents), ids[:, :, None]], 2)
                ends = nn.functional.embedding(ids, self.is_end[:, None])[:, :, 0] | at_limit
                ended = self.with_ended(ended, Beams(tokens, totals), ends, step)
                best, going_on = torch.where(ends, IMPOSSIBLE, totals).topk(width)
                live, last = Beams(pick(tokens, going_on), best), ids.gather(1, going_on)
                visible = pick(visible, parents.gather(1, going_on))
                done = self.cannot_improve(live, ended, step, limits, greedy)

            new = ended.tokens.shape[2] - 1 - hypotheses.shape[2]
            torch._check(new >= 0)  # type: ignore[no-untyped-call]
            hypotheses = torch.cat(
                [hypotheses, src.new_full((batch, width, new), settings.pad_id)], 2
            )
            hypotheses = hypotheses.index_copy(0, rows, ended.tokens[:, :, 1:])
            scores = scores.index_copy(0, rows, ended.scores)
            truncated = truncated.index_copy(0, rows, self.was_cut(ended, step, limits))

            left = (~done).nonzero()[:, 0]
            rows, limits, last, visible = (
                x.index_select(0, left) for x in (rows, limits, last, visible)
            )
            live, ended = (
                Beams(*(x.index_select(0, left) for x in part)) for part in (live, ended)
            )
            cache = keep_rows(cache, left)
            source = Source(keep_rows(source.memory, left), source.mask.index_select(0, left))
        return hypotheses[:, 0], hypotheses, scores, truncated

    def length_limits(self, real: Tensor, max_length: Tensor) -> Tensor:
        """Each sentence has its own, so that its result does not depend on its neighbours."""
        by_source = self.settings.length_ratio * real.sum(1, keepdim=True) + EXTRA_TOKENS
        limits = torch.where(max_length > 0, max_length, by_source)
        return limits.clamp(max=self.network.architecture.max_positions)

    def candidates(
        self, log_probs: Tensor, scores: Tensor, count: int, step: Tensor, at_limit: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each sentence's best continuations: their log-probabilities, beams and tokens."""
        best, ids = largest(log_probs, count)
        only_the_first = torch.where(torch.arange(count, device=ids.device) == 0, 0.0, IMPOSSIBLE)
        for forced, now in [
            (self.settings.forced_first_id, step == 0),
            (self.settings.forced_end_id, at_limit[:, :, None]),
        ]:
            if forced is not None:
                best, ids = torch.where(now, only_the_first, best), torch.where(now, forced, ids)
        totals, chosen = (best + scores[:, :, None]).flatten(1).topk(count)
        beams = torch.arange(ids.shape[1], device=ids.device)[:, None].expand(-1, count).flatten()
        return totals, beams[chosen], ids.flatten(1).gather(1, chosen)

    def normalized(self, scores: Tensor, length: Tensor) -> Tensor:
        return scores / length.float() ** self.settings.length_penalty

    def with_ended(self, ended: Beams, candidates: Beams, ends: Tensor, length: Tensor) -> Beams:
        """The best finished hypotheses. One counts if it ends among the beam's best."""
        width = ended.scores.shape[1]
        in_beam = torch.arange(ends.shape[1], device=ends.device) < width
        new = torch.where(ends & in_beam, self.normalized(candidates.scores, length), IMPOSSIBLE)
        scores, chosen = torch.cat([ended.scores, new], 1).topk(width)
        padding = torch.full_like(ended.scores, self.settings.pad_id, dtype=torch.long)
        padded = torch.cat([ended.tokens, padding[:, :, None]], 2)
        return Beams(pick(torch.cat([padded, candidates.tokens], 1), chosen), scores)

    def cannot_improve(
        self, live: Beams, ended: Beams, length: Tensor, limits: Tensor, greedy: Tensor
    ) -> Tensor:
        settings = self.settings
        if settings.early_stopping == "never" and settings.length_penalty > 0:
            length = limits
        worst = ended.scores.amin(1, keepdim=True)
        hopeful = self.normalized(live.scores.amax(1, keepdim=True), length) > worst
        full = worst > IMPOSSIBLE
        return (~hopeful | (full if settings.early_stopping is True else full & greedy))[:, 0]

    def was_cut(self, ended: Beams, length: Tensor, limits: Tensor) -> Tensor:
        """Whether the length limit, and not the model, ended each best hypothesis."""
        final = ended.tokens[:, 0].index_select(1, length)
        cut = (limits <= length) & (final != self.settings.pad_id)
        if self.settings.forced_end_id is None:
            cut = cut & ~self.is_end[final]
        return cut[:, 0]
