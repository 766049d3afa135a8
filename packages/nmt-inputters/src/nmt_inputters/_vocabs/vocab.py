"""One vocabulary."""

import hashlib
import operator
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from .._arrays import Array
from .._errors import InputError, OptionError
from .._tokens.splitting import Tokens, as_tokens, split_words
from .._tokens.table import MISSING, TokenTable


class Specials(NamedTuple):
    """The spellings of the four special tokens."""

    unk_token: str | None = "<unk>"
    pad_token: str | None = "<blank>"
    bos_token: str | None = "<s>"
    eos_token: str | None = "</s>"


class Vocab:
    """Tokens in the order of their ids.

    A special token that `tokens` lacks has the id None. Whether it is there or not, text that
    spells the padding, start or end token is encoded as unknown.
    """

    def __init__(
        self,
        tokens: Iterable[str],
        *,
        unk_token: str | None = "<unk>",
        pad_token: str | None = "<blank>",
        bos_token: str | None = "<s>",
        eos_token: str | None = "</s>",
    ) -> None:
        self.tokens = list(tokens)
        if isinstance(tokens, str) or not all(
            issubclass(t, str) for t in set(map(type, self.tokens))
        ):
            raise OptionError("a vocabulary's tokens must be a list of strings")
        self._specials = Specials(unk_token, pad_token, bos_token, eos_token)
        self.unk_token, self.pad_token, self.bos_token, self.eos_token = self._specials
        self.unk_id, self.pad_id, self.bos_id, self.eos_id = (
            self.tokens.index(token) if token in self.tokens else None for token in self._specials
        )

    def encode(self, tokens: Iterable[str] | str) -> list[int]:
        """The ids that a loader gives these tokens. A string is split at ASCII whitespace."""
        words = split_words(tokens.encode()) if isinstance(tokens, str) else tokens
        known = self._text_ids
        if self.unk_id is not None:
            return [known.get(word, self.unk_id) for word in words]
        try:
            return [known[word] for word in words]
        except KeyError as error:
            raise InputError(f"{error} is not in a vocabulary that has no unknown token") from None

    def decode(self, ids: Iterable[SupportsIndex], *, strip: bool = False) -> list[str]:
        """The tokens of these ids. `strip` stops at the end token and omits start and padding."""
        tokens = []
        for place, number in enumerate(map(operator.index, ids)):
            if not 0 <= number < len(self):
                raise OptionError(f"id {number} is outside a vocabulary of {len(self)} tokens")
            if strip and number == self.eos_id and (place or number != self.bos_id):
                break
            if not (strip and number in (self.bos_id, self.pad_id)):
                tokens.append(self.tokens[number])
        return tokens

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __contains__(self, token: object) -> bool:
        return token in self._text_ids or (token in self._specials and token in self.tokens)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocab):
            return NotImplemented
        return self is other or (self._specials, self.tokens) == (other._specials, other.tokens)

    def __repr__(self) -> str:
        return f"<Vocab of {len(self)} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        return describe(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Vocab.__init__(self, **state)

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        # Of a token that an old file lists twice, torchtext and fairseq use the last id.
        ids = dict(zip(self.tokens, range(len(self)), strict=True))
        for token in reserved_tokens(self):
            ids.pop(token, None)
        return ids

    @cached_property
    def _span_ids(self) -> tuple[TokenTable, Array]:
        table = TokenTable()
        numbers = table.add(as_tokens(self.tokens))
        ids = np.zeros(len(table) + 1, np.int32)
        np.maximum.at(ids, numbers, np.arange(len(self), dtype=np.int32))
        # MISSING is -1, so it takes the last place.
        unknown = [MISSING, *table.find(as_tokens(list(reserved_tokens(self))))]
        ids[unknown] = MISSING if self.unk_id is None else self.unk_id
        return table, ids

    @cached_property
    def _digest(self) -> str:
        # States and prepared corpora store this, so its recipe must never change.
        spelled = "\n".join([*(token or "" for token in self._specials), *self.tokens])
        return hashlib.sha256(spelled.encode(errors="surrogatepass")).hexdigest()[:16]


def reserved_tokens(vocab: Vocab) -> set[str]:
    """The spellings whose ids no text may get."""
    return {token for token in vocab._specials[1:] if token is not None}


def describe(vocab: Vocab) -> dict[str, Any]:
    """The arguments that make this vocabulary again."""
    return {**vocab._specials._asdict(), "tokens": list(vocab.tokens)}


def encode_spans(vocab: Vocab, tokens: Tokens) -> Array:
    """`encode` for a block. Without an unknown token, an unknown word gets MISSING."""
    table, id_by_number = vocab._span_ids
    return id_by_number.take(table.find(tokens))


def digest_of(vocab: Vocab) -> str:
    return vocab._digest
