"""Sentence pairs: read from the user's files, kept in a folder between steps, and split."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt_inputters import Corpus, read_examples
from translator.errors import TranslatorError

Pair = tuple[str, str]
HELD_OUT_ONE_IN = 50
MOST_HELD_OUT = 5000


def corpus_in(folder: Path) -> Corpus:
    return Corpus(folder / "src.txt", folder / "tgt.txt")


def read_pairs(corpus: Corpus) -> Iterator[Pair]:
    for example in read_examples(corpus, whitespace="unicode"):
        yield " ".join(example.src), " ".join(example.tgt or [])


def write_pairs(pairs: Iterable[Pair], folder: Path) -> None:
    folder.mkdir()
    with open(folder / "src.txt", "wb") as sources, open(folder / "tgt.txt", "wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())


def check_files(src: Path, tgt: Path, fewest_pairs: int) -> None:
    """Read both files through, so that a fault in them shows before anything runs."""
    count = sum(1 for _ in read_pairs(Corpus(src, tgt)))
    if count < fewest_pairs:
        cause = f"{count} lines have text on both sides, and {fewest_pairs} or more are needed"
        raise TranslatorError(f"{src} and {tgt}: {cause}")


def split(corpus: Corpus, training: Path, held_out: Path) -> None:
    """Hold out by the source's checksum, so that all targets of one source stay together."""
    checksums = {zlib.crc32(source.encode()) for source, _ in read_pairs(corpus)}
    if len(checksums) < 2:
        raise TranslatorError("every source line is the same, so none can be held out")
    chosen = sorted(checksum for checksum in checksums if checksum % HELD_OUT_ONE_IN == 0)
    held = set(chosen[: min(MOST_HELD_OUT, len(checksums) - 1)] or [min(checksums)])
    for folder, is_held in ((training, False), (held_out, True)):
        pairs = read_pairs(corpus)
        write_pairs((p for p in pairs if (zlib.crc32(p[0].encode()) in held) == is_held), folder)
