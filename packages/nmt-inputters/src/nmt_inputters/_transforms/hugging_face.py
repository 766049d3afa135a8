"""Subwords and ids from a Hugging Face tokenizer."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from random import Random
from typing import Any, SupportsIndex

from .._arrays import Ragged
from .._errors import OptionError
from .._options import one_of
from .._reading.text_file import PathLike
from .._tokens.columns import SIDES
from .._tokens.splitting import as_tokens
from .._vocabs.hugging_face import load_tokenizer, vocab_of_tokenizer
from .._vocabs.vocab import Specials, Vocab
from .._vocabs.vocabs import Vocabs
from .example import Example
from .example_block import BlockTransform, ExampleBlock


class HuggingFaceTokenizer(BlockTransform):
    """Tokenize text with a Hugging Face tokenizer, so that a pretrained model gets its own ids.

    Give a loader this transform and its `vocabs`. Each row of a batch is then exactly
    `Tokenizer.encode(line).ids`, with the post-processor's special tokens and no others. The
    tokenizer's own padding, truncation and dropout are turned off. Needs the `tokenizers` extra.

    Args:
        path_or_name: A `tokenizer.json`, a folder that holds one, or a model's name on the
            Hugging Face Hub. The file's bytes or a `tokenizers.Tokenizer` will also do.
        side: The side to tokenize: `"src"`, `"tgt"` or `"both"`.
        pad_token: The token to pad with. By default the tokenizer's, or else its end token.
        eos_token: The token that ends a text. By default the tokenizer's.

    Attributes:
        vocab: The tokenizer's `Vocab`. Its `template` holds the post-processor's tokens.

    Raises:
        InputError: The tokenizer cannot be found or read.
        OptionError: A token that is named is not the tokenizer's or, in use, the corpus has
            features or alignments on a side that is tokenized.

    Examples:
        >>> import json
        >>> from nmt_inputters import Corpus, HuggingFaceTokenizer, Loader
        >>> ids = {"<pad>": 0, "[CLS]": 1, "[SEP]": 2, "[UNK]": 3, "Hello": 4, "!": 5}
        >>> saved = {
        ...     "pre_tokenizer": {"type": "Whitespace"},
        ...     "model": {"type": "WordLevel", "vocab": ids, "unk_token": "[UNK]"},
        ...     "post_processor": dict(type="BertProcessing", cls=["[CLS]", 1], sep=["[SEP]", 2]),
        ... }
        >>> tokenizer = HuggingFaceTokenizer(json.dumps(saved).encode())
        >>> corpus = Corpus(["Hello!"], ["Hallo!"], transforms=[tokenizer])
        >>> [batch] = Loader(corpus, tokenizer.vocabs)
        >>> batch.src.tolist(), batch.tgt.tolist()
        ([[1, 4, 5, 2]], [[1, 3, 5, 2]])
    """

    _reads_spacing = True

    def __init__(
        self,
        path_or_name: PathLike | bytes | Any,
        *,
        side: str = "both",
        pad_token: str | None = None,
        eos_token: str | None = None,
    ) -> None:
        one_of("side", side, ("both", *SIDES))
        self._sides = SIDES if side == "both" else (side,)
        loaded = load_tokenizer(path_or_name)
        self._tokenizer = loaded.tokenizer
        self.vocab: Vocab = vocab_of_tokenizer(loaded, Specials(None, pad_token, None, eos_token))
        self._spellings = as_tokens(self.vocab.tokens)
        digest = hashlib.sha256(json.dumps(loaded.document, sort_keys=True).encode()).hexdigest()
        self.fingerprint = f"HuggingFaceTokenizer({digest[:16]}, {side})"

    @property
    def vocabs(self) -> Vocabs:
        """`vocab` for each side that this transform tokenizes, as a loader takes it."""
        return Vocabs(dict.fromkeys(self._sides, self.vocab))

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """Turn ids back into text.

        Args:
            ids: A row of a batch, or a model's output.

        Returns:
            The text, without padding and special tokens.
        """
        return str(self._tokenizer.decode([int(n) for n in ids if n != self.vocab.pad_id]))

    def __call__(self, example: Example, rng: Random | None = None) -> Example:
        changes: dict[str, Any] = {}
        for side in self._sides:
            if getattr(example, f"{side}_features") or example.align is not None:
                raise _annotations_error()
            if words := getattr(example, side):
                ids = self._tokenizer.encode(" ".join(words), add_special_tokens=False).ids
                changes[side] = self.vocab.decode(ids)
        return replace(example, **changes)

    def _transform_block(self, examples: ExampleBlock) -> ExampleBlock:
        tokens = dict(examples.tokens)
        for side in (side for side in self._sides if side in tokens):
            if examples.links or any(column.startswith(f"{side}.") for column in tokens):
                raise _annotations_error()
            lines = tokens[side].as_text().replace(b"\r\n", b"\n").decode().split("\n")[:-1]
            encodings = self._tokenizer.encode_batch(lines, add_special_tokens=False)
            ids = Ragged.of([encoding.ids for encoding in encodings])
            tokens[side] = self._spellings.select(ids.values, ids.lengths)
        return examples._replace(tokens=tokens)


def _annotations_error() -> OptionError:
    return OptionError(
        "HuggingFaceTokenizer cannot carry word features or alignments over to its tokens; leave "
        "them out of the corpus, or use SentencePiece"
    )
