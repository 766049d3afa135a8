"""Conversions to and from the live objects of torchtext 0.6 and earlier."""

from collections import Counter, defaultdict
from typing import Any

from ._errors import OptionError, import_extra
from ._vocabs.toolkit_objects import find_vocabs
from ._vocabs.vocab import Vocab
from ._vocabs.vocabs import Vocabs

__all__ = ["from_torchtext", "to_torchtext", "to_torchtext_field"]


def from_torchtext(objects: Any) -> Vocabs:
    """Convert live torchtext objects, with their ids unchanged.

    Args:
        objects: A torchtext `Vocab` or a built `Field`, or a dict or named pairs of them.

    Returns:
        The vocabularies. A lone one is named `"vocab"`.

    Raises:
        OptionError: The objects hold no vocabulary.
    """
    if vocabs := find_vocabs(objects):
        return vocabs
    raise OptionError(
        f"expected a torchtext Vocab, or a Field whose vocabulary is built, not {objects!r:.60}"
    )


def to_torchtext(vocab: Vocab) -> Any:
    """Make a torchtext `Vocab` with the same ids.

    Args:
        vocab: One vocabulary, such as `vocabs["src"]`.

    Returns:
        The torchtext object. Its `freqs` are empty.
    """
    if not isinstance(vocab, Vocab):
        raise OptionError(f"expected one Vocab, such as vocabs['src'], not {vocab!r:.60}")
    converted = _torchtext().vocab.Vocab(Counter(), specials=vocab.tokens)
    if vocab.unk_id is not None:
        # torchtext arranges this itself only for the spelling "<unk>".
        converted.unk_index = vocab.unk_id
        converted.stoi = defaultdict(converted._default_unk_index, converted.stoi)
    return converted


def to_torchtext_field(vocab: Vocab, **options: Any) -> Any:
    """Make a torchtext `Field` with a vocabulary and those special tokens that it has.

    Args:
        vocab: One vocabulary, such as `vocabs["src"]`.
        **options: Passed on to torchtext's `Field`, such as `batch_first=True`.

    Returns:
        The field.
    """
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
