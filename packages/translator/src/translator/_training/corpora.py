"""Sentence pairs: read from the user's files, kept in folders between steps, and split."""

import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from nmt_inputters import Corpus, read_examples
from translator._errors import TranslatorError

Pair = tuple[str, str]
HELD_OUT_ONE_IN = 50
MOST_HELD_OUT = 5000
# With fewer lines a score says little, and training needs them more.
FEWEST_TEST_LINES = 100


def corpus_in(folder: Path) -> Corpus:
    return Corpus(folder / "src.txt", folder / "tgt.txt")


def open_corpus(src: Path, tgt: Path, names: Sequence[str]) -> Corpus:
    """Two files, or with the `names` of its two sides, one file that holds both."""
    return Corpus.from_file(src, src=names[0], tgt=names[1]) if names else Corpus(src, tgt)


def read_pairs(corpus: Corpus, left_out: Counter[str] | None = None) -> Iterator[Pair]:
    """The pairs with text on both sides. The others are counted in `left_out`."""
    counts = Counter[str]() if left_out is None else left_out
    for example in read_examples(corpus, on_skip=lambda *_: counts.update(["empty"])):
        pair = " ".join(example.src).strip(), " ".join(example.tgt or []).strip()
        if all(pair):
            yield pair
        else:
            counts["empty"] += 1


def pairs_in(*folders: Path) -> Iterator[Pair]:
    return itertools.chain.from_iterable(read_pairs(corpus_in(folder)) for folder in folders)


def numbered_folders(parent: Path) -> list[Path]:
    """Several corpora lie in folders named 0, 1 and so on."""
    return sorted(parent.iterdir(), key=lambda folder: int(folder.name))


def write_pairs(pairs: Iterable[Pair], folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    with open(folder / "src.txt", "wb") as sources, open(folder / "tgt.txt", "wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            count += 1
    return count


def checksum(pair: Pair) -> int:
    """Of the source alone, so that all its translations stay in one part."""
    return zlib.crc32(pair[0].encode())


def choose_held_out(checksums: set[int]) -> tuple[set[int], set[int]]:
    """Those for validation, and those for the test. Without a test, the two are the same."""
    if len(checksums) < 2:
        raise TranslatorError("every source line is the same, so none can be held out")
    most = min(MOST_HELD_OUT, len(checksums) // 2)
    validation, test = (
        set(sorted(value for value in checksums if value % HELD_OUT_ONE_IN == part)[:most])
        for part in (0, 1)
    )
    validation = validation or {min(checksums)}
    return validation, test if len(test) >= FEWEST_TEST_LINES else validation


def split(
    corpora: Sequence[Path], given: Path | None, training: Path, validation: Path, test: Path
) -> bool:
    """Write the three parts, and say whether the test is other text than the validation.

    With validation text `given`, nothing is held out of the corpora.
    """
    if given:
        for number, corpus in enumerate(corpora):
            write_pairs(pairs_in(corpus), training / str(number))
        for part in (validation, test):
            write_pairs(pairs_in(given), part)
        return False

    def copy(wanted: Callable[[int], bool], sources: Sequence[Path], target: Path) -> None:
        write_pairs((pair for pair in pairs_in(*sources) if wanted(checksum(pair))), target)

    for_validation, for_test = choose_held_out(set(map(checksum, pairs_in(*corpora))))
    held = for_validation | for_test
    for number, corpus in enumerate(corpora):
        copy(lambda value: value not in held, [corpus], training / str(number))
    copy(for_validation.__contains__, corpora, validation)
    copy(for_test.__contains__, corpora, test)
    return for_test != for_validation
