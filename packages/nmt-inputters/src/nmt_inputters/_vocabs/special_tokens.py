"""Which tokens are special, in a file that does not say."""

from collections.abc import Container

from .vocab import Specials, Vocab

_USUAL_SPELLINGS = (
    ("<unk>", "[UNK]"),
    ("<blank>", "<pad>", "[PAD]"),
    ("<s>", "<sos>", "<bos>", "[CLS]"),
    ("</s>", "<eos>", "[SEP]", "<|endoftext|>"),
)


def guess_specials(tokens: Container[str]) -> Specials:
    """For each role, the first usual spelling that is among the tokens, or else the default."""
    return Specials(*(next((s for s in each if s in tokens), each[0]) for each in _USUAL_SPELLINGS))


def with_lacking_specials(tokens: list[str], specials: Specials | None = None) -> Vocab:
    """The tokens in their order, then any special that they lack. At the end it moves no id."""
    specials = specials or guess_specials(tokens)
    lacking = dict.fromkeys(token for token in specials if token and token not in tokens)
    return Vocab([*tokens, *lacking], **specials._asdict())
