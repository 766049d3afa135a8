"""Vocabularies that map tokens to ids: Marian's YAML and Hugging Face's vocab.json."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import InputError, import_extra
from .._reading.text_file import TextFile
from .special_tokens import ALL_SPELLINGS, guess_specials, with_lacking_specials
from .vocab import Specials, Vocab
from .vocabs import parse_json

CONFIG_FILES = ("special_tokens_map.json", "tokenizer_config.json")
_MAX_UNUSED_IDS = 1 << 16
_NEMATUS_SPECIALS = ["eos", "UNK"]


def is_id_map(document: Any) -> bool:
    values = document.values() if isinstance(document, dict) else ()
    return len(values) > 1 and all(type(value) is int for value in values)


def vocab_of_id_map(pairs: Sequence[tuple[str, int]], name: str) -> Vocab:
    """Hugging Face keeps a model's added and special tokens in files beside its vocab.json."""
    numbers = [number for _, number in pairs]
    if min(numbers) > len(Specials()) or 2 * max(numbers) > 3 * len(numbers):
        cause = f"{len(pairs)} tokens have numbers from {min(numbers)} to {max(numbers)}, not ids"
        raise InputError.at(name, None, cause)
    config = config_beside(name) if os.path.basename(name).lower() == "vocab.json" else {}
    added = [
        (token["content"], int(number))
        for number, token in config.get("added_tokens_decoder", {}).items()
    ]
    added += _json_beside(name, "added_tokens.json").items() if config else []
    listed = tokens_by_id([*pairs, *added], name)
    specials = guess_specials(listed, ALL_SPELLINGS)
    if listed[:2] == _NEMATUS_SPECIALS:
        specials = specials._replace(eos_token=listed[0], unk_token=listed[1])
    both = zip(stated_specials(config), specials, strict=True)
    return with_lacking_specials(listed, Specials(*(a if a in listed else b for a, b in both)))


def parse_yaml_ids(content: bytes, name: str) -> list[tuple[str, int]]:
    """The pairs of a YAML mapping. Its keys stay text, even `null`, `no` and `007`."""
    yaml = import_extra("yaml", "yaml", "A YAML vocabulary")
    try:
        root = yaml.compose(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), " ".join(str(error).split())
        raise InputError.at(name, mark and mark.line + 1, f"bad YAML ({cause:.200})") from error
    if not isinstance(root, yaml.MappingNode) or not root.value:
        raise InputError.at(name, None, "holds no vocabulary: a mapping of tokens to ids")
    ids: dict[str, int] = {}
    for key, number in root.value:
        is_number = isinstance(number.value, str) and number.value.isdecimal()
        if not isinstance(key.value, str) or not is_number:
            raise InputError.at(name, key.start_mark.line + 1, "this is not a token and its id")
        ids.setdefault(key.value, int(number.value))  # Marian keeps a token's first id
    return list(ids.items())


def tokens_by_id(pairs: Sequence[tuple[str, int]], name: str, least_size: int = 0) -> list[str]:
    """The tokens in the order of their ids. An id that no token has gets a filler."""
    tokens: dict[int, str] = {}
    for token, number in pairs:
        if not 0 <= number < len(pairs) + _MAX_UNUSED_IDS:
            cause = f"{number} cannot be the id of {token[:60]!r} among {len(pairs)} tokens"
            raise InputError.at(name, None, cause)
        if tokens.setdefault(number, token) != token:
            cause = f"{tokens[number][:60]!r} and {token[:60]!r} both have the id {number}"
            raise InputError.at(name, None, cause)
    size = max(least_size, max(tokens) + 1)
    return [tokens.get(number, f"<unused_id_{number}>") for number in range(size)]


def config_beside(path: str) -> dict[str, Any]:
    """The settings of the Hugging Face tokenizer whose file this is, if it has any."""
    files = (_json_beside(path, name) for name in CONFIG_FILES)
    return {key: value for file in files for key, value in file.items() if value is not None}


def stated_specials(config: Mapping[str, Any]) -> Specials:
    values = map(config.get, Specials._fields)
    return Specials(*(each.get("content") if isinstance(each, dict) else each for each in values))


def _json_beside(path: str, name: str) -> dict[str, Any]:
    file = TextFile(os.path.join(os.path.dirname(path), name))
    found = parse_json(file.read(), file.name) if file.size_and_mtime() else {}
    return found if isinstance(found, dict) else {}
