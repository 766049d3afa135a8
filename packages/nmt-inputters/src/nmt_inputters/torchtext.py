"""Conversions to and from the live objects of torchtext 0.6 and earlier."""

from collections import Counter, defaultdict
from typing import Any

from ._errors import OptionError, import_extra
from ._vocabs.toolkit_objects import find_vocabs
from ._vocabs.vocab import Vocab
from ._vocabs.vocabs import Vocabs

__all__ = ["from_torchtext", "to_torchtext", "to_torchtext_field"]


def from_torchtext(objects: Any) -> Vocabs:
    """The vocabularies of a Vocab or a Field, named "vocab", or of a dict or pairs of them."""
    if vocabs := find_vocabs(objects):
        return vocabs
    raise OptionError(
        f"expected a torchtext Vocab, or a Field whose vocabulary is built, not {objects!r:.60}"
    )


def to_torchtext(vocab: Vocab) -> Any:
    """A torchtext Vocab with the same ids. Its `freqs` are empty."""
    if not isinstance(vocab, Vocab):
        raise OptionError(f"expected one Vocab, such as vocabs['src'], not {vocab!r:.60}")
    converted = _torchtext().vocab.Vocab(Counter(), specials=vocab.tokens)
    if vocab.unk_id is not None:
        # torchtext arranges this itself only for the spelling "<unk>".
        converted.unk_index = vocab.unk_id
        converted.stoi = defaultdict(converted._default_unk_index, converted.stoi)
    return converted


def to_torchtext_field(vocab: Vocab, **options: Any) -> Any:
    """A Field with the vocabulary and those specials that it has. `options` are the Field's."""
    converted = to_torchtext(vocab)
    specials = {
        "unk_token": vocab.unk_token,
        "pad_token": vocab.pad_token,
        "init_token": vocab.bos_token,
        "eos_token": vocab.eos_token,
    }
    present = {role: token if token in vocab else None for role, token in specials.items()}
    field = _torchtext().data.Field(**present | options)
    field.vocab = converted
    return field


def _torchtext() -> Any:
    return import_extra("torchtext", "torchtext", "Converting to torchtext")
