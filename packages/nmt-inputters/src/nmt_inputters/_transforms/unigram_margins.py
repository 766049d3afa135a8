"""Finding the words whose unigram pieces can depend on the rest of the line.

SentencePiece adds up scores along a line in 32-bit floats. Where two ways to cut a word score
nearly alike, as `0 00` and `00 0` do, the rounding of that running sum chooses between them. So
this runs Viterbi's algorithm on many words at once, to measure by how much each choice is won.
"""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array, starts_of
from .._vocabs.sentencepiece_model import SentencePieceModel

_UNKNOWN_PENALTY = 10  # SentencePiece scores an unknown character this far below any piece
# The most that one character's rounding can move two paths apart, as a share of the running sum,
# times two for safety.
_ROUNDING = 2.0**-22
_SEPARATOR = "\n"
_CODE_POINT_BITS = 21


class UnigramLattice:
    """A model's pieces in a trie, whose edges are sorted keys: a node and a character."""

    def __init__(self, model: SentencePieceModel) -> None:
        learned = model.scores
        self._normalize = model.processor.normalize
        self._unknown_score = min(learned.values(), default=0) - _UNKNOWN_PENALTY
        scores = learned | dict.fromkeys(model.user_defined, 0.0)
        scores = {piece: score for piece, score in scores.items() if _SEPARATOR not in piece}
        characters, sizes = _code_points(list(scores))
        nodes, starts = np.zeros_like(sizes), starts_of(sizes + 1)
        # For each depth, the edges' keys and the scores at their ends: NaN where no piece ends.
        self._levels: list[tuple[Array, Array]] = []
        values = np.array(list(scores.values()))
        for depth in range(sizes.max()):
            rows = np.flatnonzero(sizes > depth)
            keys = nodes[rows] << _CODE_POINT_BITS | characters[starts[rows] + depth]
            keys, nodes[rows] = np.unique(keys, return_inverse=True)
            ending = np.flatnonzero(sizes == depth + 1)
            level_scores = np.full(len(keys), np.nan)
            level_scores[nodes[ending]] = values[ending]
            self._levels.append((keys, level_scores))

    def costs_and_limits(self, words: list[str]) -> tuple[Array, Array]:
        """Each word's best score, negated, and the running sum below which its pieces hold."""
        characters, sizes = _code_points(self._normalize(words))
        firsts = starts_of(sizes + 1)
        starts, ends, scores = map(np.concatenate, zip(*self._matches(characters), strict=True))
        # Positions in a word are scored from left to right, in all words together.
        depths = (np.arange(len(characters)) - np.repeat(firsts, sizes + 1)).astype(np.uint16)
        order = np.argsort(depths.take(ends), kind="stable")
        starts, ends, scores = starts.take(order), ends.take(order), scores.take(order)
        best = np.where(depths == 0, 0, -np.inf)
        begin = 0
        for stop in np.cumsum(np.bincount(depths.take(ends))).tolist():
            scores[begin:stop] += best.take(starts[begin:stop])
            np.maximum.at(best, ends[begin:stop], scores[begin:stop])
            begin = stop

        behind = best.take(ends) - scores
        is_winner = behind == 0
        margins = np.where(np.bincount(ends[is_winner], minlength=len(best)) > 1, 0, np.inf)
        np.minimum.at(margins, ends[~is_winner], behind[~is_winner])
        limits = np.minimum.reduceat(margins, firsts) / (_ROUNDING * np.maximum(sizes, 1))
        return np.abs(best[firsts + sizes]), limits

    def _matches(self, characters: Array) -> Iterator[tuple[Array, Array, Array]]:
        """The start, end and score of each piece in the text: all of one length at a time."""
        starts = np.flatnonzero(characters != ord(_SEPARATOR))
        nodes = np.zeros_like(starts)
        for length, (keys, level_scores) in enumerate(self._levels, 1):
            wanted = nodes << _CODE_POINT_BITS | characters.take(starts + (length - 1))
            nodes = keys[:-1].searchsorted(wanted)
            is_edge = keys.take(nodes) == wanted
            scores = np.where(is_edge, level_scores.take(nodes), np.nan)
            if length == 1:
                scores[np.isnan(scores)] = self._unknown_score
            found = np.flatnonzero(~np.isnan(scores))
            yield starts.take(found), starts.take(found) + length, scores.take(found)
            alive = np.flatnonzero(is_edge)
            starts, nodes = starts.take(alive), nodes.take(alive)


def _code_points(texts: list[str]) -> tuple[Array, Array]:
    """The texts' characters, with a separator after each text, and their lengths."""
    joined = _SEPARATOR.join([*texts, ""]).encode("utf-32-le")
    return np.frombuffer(joined, "<u4"), np.fromiter(map(len, texts), np.int64, len(texts))
