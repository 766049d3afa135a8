"""Seeded corpora, and batches as plain lists."""

import dataclasses
import random

import numpy as np

from nmt_inputters import Corpus

WORDS = [
    *("the", "a", "of", "cat", "dog", "über", "naïve", "猫", "собака", "🙂"),
    *("Z", "z", ",", ".", "10", "9", "<unk>"),
    *(f"w{n}" for n in range(60)),
    "exactly_16_bytes",
    "donaudampfschifffahrtsgesellschaft",
    "x" * 70,
]


def sentences(count, seed, longest=12):
    rng = random.Random(seed)
    weights = [1 / rank for rank in range(1, len(WORDS) + 1)]
    return [" ".join(rng.choices(WORDS, weights, k=rng.randint(1, longest))) for _ in range(count)]


def features_for(lines):
    return [" ".join(f"F{len(word) % 4}" for word in line.split()) for line in lines]


def links_for(src, tgt, seed=0):
    rng = random.Random(seed)
    return [
        " ".join(
            f"{rng.randrange(len(s.split()))}-{rng.randrange(len(t.split()))}"
            for _ in range(rng.randint(1, 4))
        )
        for s, t in zip(src, tgt, strict=True)
    ]


def as_text(lines):
    return "".join(f"{line}\n" for line in lines)


def write(path, lines):
    path.write_bytes(lines if isinstance(lines, bytes) else as_text(lines).encode())
    return path


def parallel(folder, count, seed=0, name="train", **options):
    src = write(folder / f"{name}.en", sentences(count, seed))
    return Corpus(src, write(folder / f"{name}.de", sentences(count, seed + 1000)), **options)


def plain(value):
    """Batches, or any part of one, as values that == compares."""
    if dataclasses.is_dataclass(value):
        return {name: plain(part) for name, part in vars(value).items() if name != "_state"}
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "tokens"):
        return value.tokens
    return [plain(part) for part in value] if hasattr(value, "__iter__") else value


def indices(batches):
    return [index for batch in batches for index in batch.indices.tolist()]


def decoded(batches, vocabs, side="src"):
    """Each row's text, without padding."""
    return [
        " ".join(vocabs[side].decode(row[:length]))
        for batch in batches
        for row, length in zip(getattr(batch, side), getattr(batch, f"{side}_lengths"), strict=True)
    ]


def padding_share(batches):
    cells = np.array(
        [(b.src_lengths.sum() + b.tgt_lengths.sum(), b.src.size + b.tgt.size) for b in batches]
    )
    return 1 - cells[:, 0].sum() / cells[:, 1].sum()
