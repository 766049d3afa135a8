"""One vocabulary."""

import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Sequence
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
    """Tokens in the order of their ids. It has `len`, `in` and iteration, and it pickles.

    Text that spells the padding, start or end token is encoded as unknown, unless there is a
    `template`.

    Args:
        tokens: The tokens. The first has the id 0.
        unk_token: The token that stands for unknown words. Without it they are an error.
        pad_token: The token that fills a batch's short rows.
        bos_token: The token that starts a target, and a language model's text. With None, a
            language model's rows have no start token.
        eos_token: The token that ends a target.
        template: The tokens that a loader puts before and after each row of either side, such as
            `(["[CLS]"], ["[SEP]"])`. They replace the start and end tokens around the target.

    Attributes:
        tokens: The list of tokens by id. Do not change it.
        unk_id: The id of `unk_token`, or None if `tokens` lacks it.
        pad_id: The id of `pad_token`, or None.
        bos_id: The id of `bos_token`, or None.
        eos_id: The id of `eos_token`, or None.

    Examples:
        >>> from nmt_inputters import Vocab
        >>> vocab = Vocab(["<unk>", "<blank>", "<s>", "</s>", "the", "cat"])
        >>> vocab.encode("the dog")
        [4, 0]
        >>> vocab.decode([2, 4, 5, 3, 1], strip=True)
        ['the', 'cat']
    """

    _last_encoded: tuple[Tokens, Array] | None = None  # a table of spellings, and their ids

    def __init__(
        self,
        tokens: Iterable[str],
        *,
        unk_token: str | None = "<unk>",
        pad_token: str | None = "<blank>",
        bos_token: str | None = "<s>",
        eos_token: str | None = "</s>",
        template: tuple[Sequence[str], Sequence[str]] | None = None,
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
        self.template = None if template is None else _checked_template(template, self.tokens)

    def encode(self, tokens: Iterable[str] | str) -> list[int]:
        """Look up tokens as a loader does, without adding start or end tokens.

        Args:
            tokens: A list of tokens, or a string to split at ASCII whitespace.

        Returns:
            Their ids.

        Raises:
            InputError: A token is unknown, and the vocabulary has no unknown token.
        """
        words = split_words(tokens.encode()) if isinstance(tokens, str) else tokens
        known = self._text_ids
        if self.unk_id is not None:
            return [known.get(word, self.unk_id) for word in words]
        try:
            return [known[word] for word in words]
        except KeyError as error:
            raise InputError(f"{error} is not in a vocabulary that has no unknown token") from None

    def decode(self, ids: Iterable[SupportsIndex], *, strip: bool = False) -> list[str]:
        """Look up ids.

        Args:
            ids: Whole numbers, such as a row of a batch.
            strip: Whether to stop at the end token, and leave out start and padding tokens.

        Returns:
            Their tokens.

        Raises:
            OptionError: An id is outside the vocabulary.
        """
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
        return self is other or describe(self) == describe(other)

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
        if self.template is not None:
            spelled += json.dumps(self.template)
        return hashlib.sha256(spelled.encode(errors="surrogatepass")).hexdigest()[:16]


def _checked_template(template: Any, tokens: list[str]) -> tuple[list[str], list[str]]:
    is_pair = isinstance(template, list | tuple) and len(template) == 2
    if not is_pair or not all(
        isinstance(part, list | tuple) and all(token in tokens for token in part)
        for part in template
    ):
        raise OptionError(
            f"template must be two lists of the vocabulary's tokens, not {template!r:.60}"
        )
    return list(template[0]), list(template[1])


def reserved_tokens(vocab: Vocab) -> set[str]:
    """The spellings whose ids no text may get."""
    if vocab.template is not None:  # a pretrained tokenizer decides that itself
        return set()
    return {token for token in vocab._specials[1:] if token is not None}


def describe(vocab: Vocab) -> dict[str, Any]:
    """The arguments that make this vocabulary again."""
    template = {} if vocab.template is None else {"template": vocab.template}
    return {**vocab._specials._asdict(), **template, "tokens": list(vocab.tokens)}


def encode_spans(vocab: Vocab, tokens: Tokens) -> Array:
    """`encode` for a block. Without an unknown token, an unknown word gets MISSING."""
    if tokens.picked_from and len(tokens.picked_from[0].sizes) < len(tokens.sizes):
        spellings, places = tokens.picked_from
        # Block after block is picked from the same pieces of a subword model.
        if (last := vocab._last_encoded) is None or last[0] is not spellings:
            last = vocab._last_encoded = spellings, encode_spans(vocab, spellings)
        return last[1].take(places)
    table, id_by_number = vocab._span_ids
    return id_by_number.take(table.find(tokens))


def digest_of(vocab: Vocab) -> str:
    return vocab._digest
