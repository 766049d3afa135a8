"""Fields: the padded arrays of a batch, and what each is made from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._corpora.encoding import vocab_of
from .._errors import OptionError
from .._messages import option
from .._tokens.columns import side_of, token_columns, vocab_name
from .._tokens.splitting import Whitespace
from .._vocabs.vocab import Vocab
from .._vocabs.vocabs import Vocabs
from .settings import Settings

_MAX_WORDS = (1 << 31) - 1  # lengths are held in 32 bits
_ROLES = {"pad": "padding", "bos": "start", "eos": "end"}


class Field(NamedTuple):
    column: str
    vocab: Vocab
    truncate: int | None
    prefix: tuple[int, ...]  # the ids before each row's words, such as the start token's
    suffix: tuple[int, ...]
    skip: int = 0  # words left out at the start of a row
    whitespace: Whitespace = "ascii"

    def lengths(self, words: Array) -> Array:
        """Each row's length in the batch, from its number of words."""
        kept = words if self.truncate is None else np.minimum(words, min(self.truncate, _MAX_WORDS))
        return kept + self.added

    @property
    def added(self) -> int:
        return len(self.prefix) + len(self.suffix) - self.skip


def plan_fields(columns: Sequence[str], vocabs: Vocabs, settings: Settings) -> dict[str, Field]:
    """The fields, named as the columns are. A language model's "tgt" is made from "src"."""
    language_model = vocabs.language_model if settings.source_only else "tgt" not in columns
    truncate = {"src": settings.src_truncate, "tgt": settings.tgt_truncate}
    if language_model:
        # The two arrays are one text, shifted, so they have one length.
        truncate["src"] = min(filter(None, truncate.values()), default=None)
    hint = f"; a corpus with no {option('tgt')} trains a language model"
    if at_inference := option("source_only", True):
        hint += f", unless {at_inference}"
    fields = {}
    for column in token_columns(columns):
        side, vocab = side_of(column), vocab_of(vocabs, column)
        _special_id(vocab, "pad", column)
        prefix: tuple[int, ...] = ()
        suffix: tuple[int, ...] = ()
        if vocab.template is not None:
            prefix, suffix = (tuple(vocab.encode(tokens)) for tokens in vocab.template)
        elif side == "tgt":
            prefix = (_special_id(vocab, "bos", column),)
            suffix = (_special_id(vocab, "eos", column),)
        elif language_model and vocab.bos_token is not None:
            prefix = (_special_id(vocab, "bos", column, hint),)
        fields[column] = Field(column, vocab, truncate[side], prefix, suffix, 0, vocabs.whitespace)
    _check_features(fields)
    if language_model and not settings.source_only:
        text = fields["src"]
        suffix = text.suffix or (_special_id(text.vocab, "eos", "src", hint),)
        fields = {name: field._replace(suffix=field.suffix[:-1]) for name, field in fields.items()}
        skip = 0 if text.prefix else 1
        fields["tgt"] = text._replace(prefix=text.prefix[1:], suffix=suffix, skip=skip)
    return fields


def _special_id(vocab: Vocab, role: str, column: str, hint: str = "") -> int:
    number: int | None = getattr(vocab, f"{role}_id")
    if number is None:
        token = getattr(vocab, f"{role}_token")
        raise OptionError(
            f"the vocabulary {vocab_name(column)!r} lacks the {_ROLES[role]} token {token!r}{hint}"
        )
    return number


def _check_features(fields: dict[str, Field]) -> None:
    for column, field in fields.items():
        words = fields[side_of(column)]
        if (len(field.prefix), len(field.suffix)) != (len(words.prefix), len(words.suffix)):
            raise OptionError(
                f"the vocabularies {vocab_name(column)!r} and {words.column!r} put different "
                "numbers of special tokens around a row; give them matching templates"
            )
