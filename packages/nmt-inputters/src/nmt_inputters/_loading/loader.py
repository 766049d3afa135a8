"""The Loader: options in, batches out, and a place that can be saved."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._arrays import Array
from .._corpora.corpus import Corpus
from .._corpora.source import AnyCorpus, open_corpora
from .._errors import StateError
from .._options import optional_whole_number, whole_number
from .._reading.text_file import Text
from .._transforms.example import Transform, checked_transforms
from .._vocabs.vocab import Vocab
from .._vocabs.vocabs import as_vocabs
from .batch import Batch
from .batching import SKIP_REASONS
from .iteration import Iteration, Shard, confirm_window
from .resume_position import ResumePosition
from .settings import Settings
from .state import Position, State, position_in
from .window_source import WindowSource


class Loader:
    """An iterable of the batches of a corpus, or of several mixed, in an order that the seed sets.

    Each loop over it starts at the beginning, except the first after `load_state_dict`.

    Args:
        corpus: A corpus, or a list of corpora to mix by their weights. With `source_only`, also a
            path or a list of lines.
        vocabs: The vocabularies, as `build_vocabs` and `load_vocabs` give them.
        max_tokens: The most cells in each side's padded array. By default 4096, unless there is a
            `batch_size`.
        batch_size: The most rows in a batch.
        shuffle: Whether to group rows by length, in a random order. By default yes, except with
            `source_only`.
        seed: Decides the order, and the randomness of transforms.
        epochs: The number of passes. With None, the batches never end.
        rank: This process's number, from 0.
        world_size: The number of processes that share the batches.
        source_only: For inference: give no target, and drop no line.
        copy_attention: Whether to add `src_ex_vocab`, `src_map` and `alignment` to each batch.
        src_truncate: The most source tokens kept of a line, besides the special ones.
        tgt_truncate: The same for the target.
        src_min_length: Skip lines with fewer source tokens, counted before truncation.
        src_max_length: Skip lines with more source tokens, counted before truncation.
        tgt_min_length: Skip lines with fewer target tokens.
        tgt_max_length: Skip lines with more target tokens.
        transforms: Run after each corpus's own.
        temperature: Mix corpora by size: a share is the weight times the number of lines to the
            power `1 / temperature`.
        window: The number of lines that are held and sorted at a time. By default 32,768, or fewer
            if lines are long.

    Raises:
        OptionError: An argument cannot work, or a vocabulary lacks a special token.
        InputError: While looping, a file is missing or damaged.

    Examples:
        >>> from nmt_inputters import Corpus, Loader, build_vocabs
        >>> corpus = Corpus(["the cat", "dogs"], ["die Katze", "Hunde"])
        >>> for batch in Loader(corpus, build_vocabs(corpus), max_tokens=64, shuffle=False):
        ...     print(batch.src.tolist(), batch.src_lengths.tolist())
        [[4, 2], [3, 1]] [2, 1]
    """

    def __init__(
        self,
        corpus: AnyCorpus | Iterable[AnyCorpus] | Text,
        vocabs: Mapping[str, Vocab],
        *,
        max_tokens: int | None = None,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        seed: int = 0,
        epochs: int | None = 1,
        rank: int = 0,
        world_size: int = 1,
        source_only: bool = False,
        copy_attention: bool = False,
        src_truncate: int | None = None,
        tgt_truncate: int | None = None,
        src_min_length: int | None = None,
        src_max_length: int | None = None,
        tgt_min_length: int | None = None,
        tgt_max_length: int | None = None,
        transforms: Iterable[Transform] = (),
        temperature: float | None = None,
        window: int | None = None,
    ) -> None:
        settings = Settings(
            max_tokens=max_tokens,
            batch_size=batch_size,
            shuffle=not source_only if shuffle is None else bool(shuffle),
            seed=seed,
            window=window,
            temperature=temperature,
            source_only=bool(source_only),
            copy_attention=bool(copy_attention),
            src_truncate=src_truncate,
            tgt_truncate=tgt_truncate,
            src_min_length=src_min_length,
            src_max_length=src_max_length,
            tgt_min_length=tgt_min_length,
            tgt_max_length=tgt_max_length,
        )
        world_size = whole_number("world_size", world_size, 1)
        rank = whole_number("rank", rank, 0, world_size - 1)
        self._shard = Shard(optional_whole_number("epochs", epochs, 1), rank, world_size)
        vocabs = as_vocabs(vocabs)
        opened = open_corpora(_as_corpora(corpus, source_only), vocabs.whitespace, source_only)
        self._windows = WindowSource(opened, vocabs, checked_transforms(transforms), settings)
        self._resume = ResumePosition()

    def __iter__(self) -> Iterator[Batch[Array]]:
        start = self._resume.begin()
        current = Iteration(self._windows, self._shard, start)
        return self._recorded(current, self._resume.consume_from(start))

    @property
    def skipped(self) -> dict[str, int]:
        """The lines that all ranks have skipped so far, by reason.

        The keys are `"empty"`, `"filtered"`, `"length"` and `"too_long"`.
        """
        return dict(zip(SKIP_REASONS, self._resume.consumed.skipped, strict=True))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch consumed, as plain JSON values. All ranks' are equal."""
        return State(self._windows.identity, self._resume.consumed).as_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop go on from a saved state.

        Args:
            state: What `state_dict` gave, on any rank and with any number of ranks.

        Raises:
            StateError: The state is damaged, or is for other data, vocabularies or options.
        """
        position = position_in(state, self._windows.identity, self._windows.names)
        if position.window >= max(1, self._windows.schedule.windows_per_epoch):
            raise StateError(f"the state is damaged: there is no window {position.window}")
        if position.row:
            confirm_window(self._windows.window_reader()(position.epoch, position.window), position)
        self._resume.load(position)

    def _recorded(
        self, current: Iteration, record: Callable[[Position], None]
    ) -> Iterator[Batch[Array]]:
        for batch in current.batches():
            record(batch._state.position)
            yield batch
        record(current.end)
        self._resume.end = current.end


def _as_corpora(corpus: Any, source_only: bool) -> Any:
    if not source_only or isinstance(corpus, AnyCorpus):
        return corpus
    if isinstance(corpus, str | os.PathLike | bytes) or not isinstance(corpus, Iterable):
        return Corpus(corpus)  # type: ignore[arg-type]
    listed = list(corpus)
    return listed if listed and isinstance(listed[0], AnyCorpus) else Corpus(listed)
