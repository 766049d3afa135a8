"""`Translator`: lines in, translations out."""

import itertools
import math
import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from translator._errors import TranslatorError, TranslatorWarning
from translator._runtime.batching import Found, plan_batches, search_all
from translator._runtime.model_file import PROVIDERS, ModelFile
from translator._text.codec import Encoded
from translator._text.sentences import encode_line, join_sentences

BATCH_SIZE = 32
MAX_BEAMS = 256
MAX_LENGTH = 1_000_000
UNKNOWN_SHOWN = 5


@dataclass(frozen=True)
class Hypothesis:
    """One translation of a line.

    Attributes:
        text: The translation.
        score: Its log-probability, divided by its length to the power of the model's length
            penalty. For a line of several sentences, the mean of theirs. A blank line scores 0,
            and a file of format version 1 gives NaN.
    """

    text: str
    score: float


class Translator:
    """Translates with a file from `translator export` or `translator train`.

    One object may be used from several threads.

    Args:
        path: The `.onnx` file, or a folder of `translator train`.
        threads: How many threads compute. The default is one for each core.
        device: `"cpu"`, or `"cuda"` for onnxruntime's CUDA provider.

    Raises:
        TranslatorError: The file is missing, damaged or not a translator's, or the device
            cannot be used.

    Example:
        >>> from translator import Translator
        >>> translator = Translator("model.onnx")
        >>> translator.translate(["red dog", "the house"])
        ['roter Hund', 'das Haus']
        >>> (hypotheses,) = translator.search(["big dog"])
        >>> hypotheses[0].text
        'großer Hund'
    """

    def __init__(
        self, path: str | os.PathLike[str], threads: int | None = None, *, device: str = "cpu"
    ) -> None:
        if device not in PROVIDERS:
            raise TranslatorError(f"device must be 'cpu' or 'cuda', not {device!r}")
        file = Path(path, "model.onnx") if Path(path).is_dir() else Path(path)
        threads = usable_cores() if threads is None else checked_count("threads", threads, 1024)
        self._file = ModelFile(file, threads, device)

    def translate(
        self,
        lines: Iterable[str],
        *,
        beams: int | None = None,
        batch_size: int = BATCH_SIZE,
        max_length: int | None = None,
        split_sentences: bool = True,
    ) -> list[str]:
        """Translate each line. A result does not depend on the other lines.

        Args:
            lines: The texts. A blank one gives `""`.
            beams: The width of the search; 1 is greedy. The default is the model's own.
            batch_size: The most sentences that are searched together.
            max_length: The most tokens in a sentence's translation, as `max_new_tokens` in
                transformers. The default is the model's own limit.
            split_sentences: Translate the sentences of a line one by one. Given several at
                once, most models leave some out.

        Returns:
            One translation for each line.

        Raises:
            TranslatorError: An argument is out of range.

        Warns:
            TranslatorWarning: The model does not know a character, gave nothing for a
                sentence, or was stopped by its own length limit.
        """
        found = self._search(lines, beams, 1, batch_size, max_length, split_sentences)
        return [hypotheses[0].text for hypotheses in found]

    def search(
        self,
        lines: Iterable[str],
        *,
        beams: int | None = None,
        n_best: int = 1,
        batch_size: int = BATCH_SIZE,
        max_length: int | None = None,
        split_sentences: bool = True,
    ) -> list[list[Hypothesis]]:
        """Find the best translations of each line, with their scores.

        Args:
            lines: The texts.
            beams: The width of the search. The default is the model's own, or `n_best` if
                that is more.
            n_best: The most hypotheses for a line; no more than `beams`.
            batch_size: As in `translate`.
            max_length: As in `translate`.
            split_sentences: As in `translate`.

        Returns:
            For each line, one hypothesis or more, the best first.

        Raises:
            TranslatorError: An argument is out of range.

        Warns:
            TranslatorWarning: As in `translate`.
        """
        return self._search(lines, beams, n_best, batch_size, max_length, split_sentences)

    def _search(
        self,
        lines: Iterable[str],
        beams: int | None,
        n_best: int,
        batch_size: int,
        max_length: int | None,
        split_sentences: bool,
    ) -> list[list[Hypothesis]]:
        file, codec = self._file, self._file.codec
        n_best = checked_count("n_best", n_best, MAX_BEAMS)
        beams = max(file.beams, n_best) if beams is None else beams
        beams = checked_count("beams", beams, MAX_BEAMS)
        if n_best > beams:
            raise TranslatorError(f"n_best ({n_best}) cannot be more than beams ({beams})")
        if max_length is not None:
            max_length = checked_count("max_length", max_length, MAX_LENGTH)
        batch_size = checked_count("batch_size", batch_size)
        file.check_options(beams, n_best, max_length)

        encoded = [encode_line(line, codec, split_sentences) for line in checked_lines(lines)]
        sources = [sentence.ids for sentences in encoded for sentence in sentences]
        batches = plan_batches(sources, batch_size)
        session, workers = file.plan_work(len(batches))
        search = partial(file.search, session, beams=beams, max_length=max_length)
        found = iter(search_all(sources, batches, codec.settings.pad_id, search, workers))
        results = []
        for number, sentences in enumerate(encoded, 1):
            of_line = list(itertools.islice(found, len(sentences)))
            choices = [self._decode(sentence, n_best) for sentence in of_line]
            truncated = max_length is None and any(sentence.truncated for sentence in of_line)
            for cause in losses(sentences, choices, truncated):
                warnings.warn(TranslatorWarning(number, cause), stacklevel=3)
            results.append(best_combinations(choices, n_best))
        return results

    def _decode(self, found: Found, n_best: int) -> list[Hypothesis]:
        ranked = zip(found.hypotheses[:n_best], found.scores, strict=False)
        decode = self._file.codec.decode
        hypotheses = [Hypothesis(decode(ids), score) for ids, score in ranked if score != -math.inf]
        return hypotheses or [Hypothesis("", -math.inf)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def checked_count(name: str, value: int, most: float = math.inf) -> int:
    if not hasattr(value, "__index__") or not 1 <= operator.index(value) <= most:
        limits = "1 or more" if most == math.inf else f"from 1 to {most:,}"
        raise TranslatorError(f"{name} must be a whole number, {limits}, not {value!r}")
    return operator.index(value)


def checked_lines(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str | bytes):
        raise TranslatorError("lines must be a list of strings: put a single text in a list")
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise TranslatorError(f"line {number} is {line!r}, and not a string")
        try:
            line.encode()
        except UnicodeEncodeError as error:
            raise TranslatorError(f"line {number} is not valid text: {error}") from None
        yield line


def losses(
    sentences: Sequence[Encoded], choices: Sequence[list[Hypothesis]], truncated: bool
) -> Iterator[str]:
    """Each reason why part of a line may be missing from its translation."""
    if unknown := dict.fromkeys(text for sentence in sentences for text in sentence.unknown):
        shown = ", ".join(repr(text[:40]) for text in itertools.islice(unknown, UNKNOWN_SHOWN))
        more = f" and {len(unknown) - UNKNOWN_SHOWN} more" if len(unknown) > UNKNOWN_SHOWN else ""
        yield f"the model cannot read {shown}{more}"
    if truncated:
        yield "the translation was cut off at the length limit"
    if not all(hypotheses[0].text for hypotheses in choices):
        yield "the model gave an empty translation of a sentence"


def best_combinations(choices: Sequence[list[Hypothesis]], n_best: int) -> list[Hypothesis]:
    """The best ways to take one hypothesis for each sentence of a line."""
    lines = [Hypothesis("", 0.0)]
    for hypotheses in choices:
        longer = [
            Hypothesis(join_sentences([line.text, one.text]), line.score + one.score / len(choices))
            for line, one in itertools.product(lines, hypotheses)
        ]
        lines = sorted(longer, key=lambda line: -line.score)[:n_best]
    return lines
