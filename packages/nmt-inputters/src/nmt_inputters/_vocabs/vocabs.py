"""A model's vocabularies, and their JSON form."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._errors import InputError, OptionError, format_problem
from .._options import one_of
from .._reading.text_file import not_utf8
from .._tokens.splitting import WHITESPACE_RULES, Whitespace
from .._writing import replacing
from .vocab import Vocab, describe

# Version 2 adds a vocabulary's `template` and the whitespace rule "space".
FORMAT, VERSION = "nmt-inputters vocabularies", 2
LONE_NAME = "vocab"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Vocabs(Mapping[str, Vocab]):
    """A read-only mapping of `"src"`, `"tgt"` and each feature's name to a `Vocab`.

    Args:
        vocabs: The vocabularies by name. One named `"vocab"` serves both sides.
        whitespace: Where loaders split lines, as in `build_vocabs`.
        language_model: Whether a loader with `source_only` begins each row with the start token.

    Examples:
        >>> from nmt_inputters import Vocab, Vocabs, load_vocabs
        >>> vocabs = Vocabs({"vocab": Vocab(["<unk>", "<blank>", "<s>", "</s>", "cat"])})
        >>> vocabs.save("vocabs.json")
        >>> load_vocabs("vocabs.json") == vocabs
        True
    """

    def __init__(
        self,
        vocabs: Mapping[str, Vocab],
        *,
        whitespace: Whitespace = "ascii",
        language_model: bool = False,
    ) -> None:
        one_of("whitespace", whitespace, WHITESPACE_RULES)
        if not isinstance(vocabs, Mapping) or not all(
            isinstance(v, Vocab) for v in vocabs.values()
        ):
            raise OptionError(
                "vocabs must map names to Vocab objects, as the results of build_vocabs and "
                f"load_vocabs do, not {vocabs!r:.60}"
            )
        self._vocabs = dict(vocabs)
        self.whitespace: Whitespace = whitespace
        self.language_model = bool(language_model)

    def __getitem__(self, name: str) -> Vocab:
        return self._vocabs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._vocabs)

    def __len__(self) -> int:
        return len(self._vocabs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabs):
            return super().__eq__(other)
        return vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"Vocabs({self._vocabs})"

    def to_json(self) -> str:
        """The text that `save` writes."""
        stored: dict[str, Any] = {}
        for name, vocab in self.items():
            first = next(other for other in self if self[other] == vocab)
            stored[name] = describe(vocab) if first == name else {"same_as": first}
        needs_2 = self.whitespace == "space" or any(vocab.template for vocab in self.values())
        document = {
            "format": FORMAT,
            "version": 2 if needs_2 else 1,
            "whitespace": self.whitespace,
            "language_model": self.language_model,
            "vocabs": stored,
        }
        text = json.dumps(document, ensure_ascii=False)
        return _SURROGATE.sub(lambda match: ascii(match[0])[1:-1], text)

    @staticmethod
    def from_json(text: str | bytes) -> "Vocabs":
        """Read what `to_json` gave.

        Args:
            text: The JSON.

        Returns:
            The vocabularies.

        Raises:
            InputError: The text is damaged, or is from a later release.
        """
        return from_document(parse_json(text, "<JSON text>"), "<JSON text>")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the vocabularies as JSON, which `load_vocabs` opens.

        Args:
            path: The file. An earlier one is replaced only once the new one is whole.

        Raises:
            InputError: The file cannot be written.
        """
        with replacing(path) as temporary:
            temporary.write_bytes(self.to_json().encode() + b"\n")


def as_vocabs(vocabs: Mapping[str, Vocab]) -> Vocabs:
    return vocabs if isinstance(vocabs, Vocabs) else Vocabs(vocabs)


def parse_json(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except UnicodeDecodeError as error:
        raise not_utf8(name, error) from error
    except (ValueError, RecursionError) as error:
        cause = f"the JSON is damaged or cut short ({getattr(error, 'msg', error)})"
        raise InputError.at(name, getattr(error, "lineno", None), cause) from error


def from_document(document: Any, name: str) -> Vocabs:
    if problem := format_problem(document, FORMAT, VERSION):
        raise InputError.at(name, None, problem)
    vocabs: dict[str, Vocab] = {}
    try:
        for key, stored in document["vocabs"].items():
            vocabs[key] = vocabs[stored["same_as"]] if "same_as" in stored else Vocab(**stored)
        return Vocabs(
            vocabs, whitespace=document["whitespace"], language_model=document["language_model"]
        )
    except (KeyError, TypeError, AttributeError, OptionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError.at(name, None, f"the vocabularies are damaged: {cause}") from error
