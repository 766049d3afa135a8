"""Which tokens are special, in a file that does not say."""

from collections.abc import Container, Sequence

from .vocab import Specials, Vocab

# Stored states and prepared corpora depend on what these give, so the list must not change.
USUAL_SPELLINGS = (
    ("<unk>", "[UNK]"),
    ("<blank>", "<pad>", "[PAD]"),
    ("<s>", "<sos>", "<bos>"),
    ("</s>", "<eos>"),
)
# Those of BERT, GPT-2 and Nematus too, for the files that fix their own ids.
ALL_SPELLINGS = (
    (*USUAL_SPELLINGS[0], "<UNK>"),
    (*USUAL_SPELLINGS[1], "<PAD>"),
    (*USUAL_SPELLINGS[2], "[CLS]", "<GO>"),
    (*USUAL_SPELLINGS[3], "[SEP]", "<EOS>", "<|endoftext|>"),
)


def guess_specials(
    tokens: Container[str], spellings: Sequence[Sequence[str]] = USUAL_SPELLINGS
) -> Specials:
    """For each role, the first spelling that is among the tokens, or else the default."""
    return Specials(*(next((s for s in each if s in tokens), each[0]) for each in spellings))


def with_lacking_specials(tokens: list[str], specials: Specials) -> Vocab:
    """The tokens in their order, then any special that they lack. At the end it moves no id."""
    lacking = dict.fromkeys(token for token in specials if token and token not in tokens)
    return Vocab([*tokens, *lacking], **specials._asdict())
