"""Vocabularies and streaming, exactly resumable batches for translation and language models."""

from ._corpora.building import build_vocabs
from ._corpora.corpus import Corpus
from ._corpora.prepared import PreparedCorpus, prepare
from ._corpora.transforming import read_examples
from ._errors import InputError, InputtersError, MissingExtraError, OptionError, StateError
from ._loading.batch import Batch
from ._loading.loader import Loader
from ._reading.text_file import read_lines
from ._transforms.example import Example
from ._transforms.hugging_face import HuggingFaceTokenizer
from ._transforms.length_ratio import LengthRatio
from ._transforms.prefix import Prefix
from ._transforms.sentencepiece import SentencePiece
from ._vocabs.loading import load_vocabs
from ._vocabs.vocab import Vocab
from ._vocabs.vocabs import Vocabs

__all__ = [
    "Batch",
    "Corpus",
    "Example",
    "HuggingFaceTokenizer",
    "InputError",
    "InputtersError",
    "LengthRatio",
    "Loader",
    "MissingExtraError",
    "OptionError",
    "Prefix",
    "PreparedCorpus",
    "SentencePiece",
    "StateError",
    "Vocab",
    "Vocabs",
    "build_vocabs",
    "load_vocabs",
    "prepare",
    "read_examples",
    "read_lines",
]
