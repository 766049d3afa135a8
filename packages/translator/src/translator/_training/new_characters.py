"""Letting a model read and write every character of its training text."""

import dataclasses
from collections.abc import Iterable

import torch
from torch import Tensor

from translator._models import tokenizer_json
from translator._models.model import Model, network_with
from translator._models.tokenizer_json import Spec
from translator._training.corpora import Pair


def characters_of(pairs: Iterable[Pair]) -> tuple[set[str], set[str]]:
    sources, targets = set[str](), set[str]()
    for source, target in pairs:
        sources.update(source)
        targets.update(target)
    return sources, targets


def missing_characters(spec: Spec, characters: set[str]) -> set[str]:
    """Those that no piece spells, in the form that the tokenizer's normaliser gives them."""
    if not tokenizer_json.is_sentencepiece(spec) or spec["model"].get("byte_fallback"):
        return set()
    normalize = tokenizer_json.normalizing(spec["normalizer"])
    normalized = set[str]().union(*map(normalize, characters))
    return normalized - {" ", *tokenizer_json.pieces_of(spec).values()}


def with_characters(spec: Spec, characters: list[str]) -> Spec:
    """The tokenizer with one more id for each, whether it had the character or not."""
    known = tokenizer_json.pieces_of(spec)
    pieces, spelled = [known[index] for index in range(len(known))], set(known.values())
    for character in characters:
        pieces.append(f"<unused {len(pieces)}>" if character in spelled else character)
    unused = [i for i, new in enumerate(characters, len(known)) if new in spelled]
    spec = tokenizer_json.with_pieces(spec, pieces)
    return tokenizer_json.with_added_tokens(spec, unused, special=True)


def with_rows(table: Tensor, count: int) -> Tensor:
    """New rows are like the old ones, and unlike each other. Tied tables get the same."""
    noise = torch.randn(
        count - len(table), table.shape[1], generator=torch.Generator().manual_seed(0)
    )
    return torch.cat([table, table.mean(0) + 0.5 * table.std(0) * noise])


def resized(model: Model, source: Spec, target: Spec) -> Model:
    old, weights = model.network.architecture, model.network.state_dict()
    reads, writes = (len(tokenizer_json.pieces_of(spec)) for spec in (source, target))
    sizes = {"encoder.embedding": reads, "decoder.embedding": writes, "output": writes}
    for name, size in sizes.items():
        weights[f"{name}.weight"] = with_rows(weights[f"{name}.weight"], size)
    if old.output_bias:
        weights["output_bias"] = torch.nn.functional.pad(
            weights["output_bias"], (0, writes - old.decoder.vocab_size)
        )
    architecture = dataclasses.replace(
        old,
        encoder=dataclasses.replace(old.encoder, vocab_size=reads),
        decoder=dataclasses.replace(old.decoder, vocab_size=writes),
    )
    return dataclasses.replace(model, network=network_with(architecture, weights))


def cover(model: Model, pairs: Iterable[Pair]) -> tuple[Model, list[str]]:
    """The model whose targets keep their exact spelling, and the characters that it gained."""
    source = tokenizer_json.spec_of(model.codec.source)
    target = tokenizer_json.spec_of(model.codec.target)
    if tokenizer_json.is_sentencepiece(target):
        target = tokenizer_json.spelling_exactly(target)
    read, written = characters_of(pairs)
    new = sorted(missing_characters(source, read) | missing_characters(target, written))
    if new:
        source, target = with_characters(source, new), with_characters(target, new)
        source = source | {"added_tokens": [t for t in source["added_tokens"] if not t["special"]]}
        model = resized(model, source, target)
    codec = dataclasses.replace(
        model.codec, source=tokenizer_json.build(source), target=tokenizer_json.build(target)
    )
    return dataclasses.replace(model, codec=codec), new
