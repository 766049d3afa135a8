"""Other ways to cut a word into a SentencePiece model's pieces, drawn from a given generator.

SentencePiece's own sampler cannot serve: with one seed, it gives other pieces in each process.
"""

import bisect
import itertools
import math
from random import Random

from .._vocabs.sentencepiece_model import WORD_START

_MAX_CACHED_LATTICES = 1 << 15

# For each end of a piece in a word: where it may start, and those starts' running weights.
_Lattice = list[tuple[list[int], list[float]]]


class Sampler:
    """Unigram sampling with the smoothing `alpha`, or BPE-dropout with the probability `alpha`."""

    def __init__(self, scores: dict[str, float], is_bpe: bool, alpha: float) -> None:
        self._scores, self._is_bpe, self._alpha = scores, is_bpe, alpha
        self._longest = max(map(len, self._scores), default=1)
        self._lattices: dict[str, _Lattice] = {}

    def resample(self, pieces: list[str], rng: Random) -> list[str]:
        """Cut the best pieces anew. Unknown, byte and user-defined pieces stay as they are."""
        cut = self._merge_with_dropout if self._is_bpe else self._draw_from_lattice
        sampled: list[str] = []
        word = ""
        for piece in pieces:
            if word and (piece.startswith(WORD_START) or piece not in self._scores):
                sampled += cut(word, rng)
                word = ""
            if piece in self._scores:
                word += piece
            else:
                sampled.append(piece)
        return sampled + cut(word, rng)

    def _merge_with_dropout(self, word: str, rng: Random) -> list[str]:
        def score(place: int) -> float:
            merged = self._scores.get(pieces[place] + pieces[place + 1])
            return -math.inf if merged is None or rng.random() < self._alpha else merged

        pieces = list(word)
        scores = [score(place) for place in range(len(pieces) - 1)]
        while scores and (best := max(scores)) > -math.inf:
            place = scores.index(best)
            pieces[place] += pieces.pop(place + 1)
            del scores[place]
            for neighbour in range(max(0, place - 1), min(place + 1, len(scores))):
                scores[neighbour] = score(neighbour)
        return pieces

    def _draw_from_lattice(self, word: str, rng: Random) -> list[str]:
        if word not in self._lattices:
            if len(self._lattices) >= _MAX_CACHED_LATTICES:
                self._lattices.clear()
            self._lattices[word] = self._build_lattice(word)
        lattice, pieces, end = self._lattices[word], [], len(word)
        while end:
            starts, weights = lattice[end]
            start = starts[bisect.bisect_left(weights, rng.random() * weights[-1])]
            pieces.append(word[start:end])
            end = start
        return pieces[::-1]

    def _build_lattice(self, word: str) -> _Lattice:
        lattice: _Lattice = [([], [])]
        log_totals = {0: 0.0}
        for end in range(1, len(word) + 1):
            paths = {
                start: log_totals[start] + self._alpha * self._scores[word[start:end]]
                for start in range(max(0, end - self._longest), end)
                if start in log_totals and word[start:end] in self._scores
            }
            best = max(paths.values(), default=0.0)
            weights = list(itertools.accumulate(math.exp(path - best) for path in paths.values()))
            if paths:
                log_totals[end] = best + math.log(weights[-1])
            lattice.append((list(paths), weights))
        return lattice
