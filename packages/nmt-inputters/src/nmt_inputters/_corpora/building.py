"""build_vocabs: which counts and limits make which vocabulary."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from .._errors import OptionError
from .._messages import option
from .._options import optional_whole_number, single_tokens, whole_number
from .._reading.text_file import Text, TextFile
from .._tokens.columns import SIDES, features_of, token_columns, vocab_name
from .._tokens.splitting import Whitespace
from .._transforms.example import Transform, checked_transforms
from .._vocabs.loading import read_text_vocab
from .._vocabs.ranking import Counts, Limits, make_vocab
from .._vocabs.vocab import Specials
from .._vocabs.vocabs import Vocabs
from .counting import count_tokens
from .source import AnyCorpus, open_corpora


def build_vocabs(
    corpus: AnyCorpus | Iterable[AnyCorpus] | None = None,
    *,
    share: bool = False,
    size_multiple: int = 1,
    src_size: int | None = None,
    tgt_size: int | None = None,
    src_min_count: int = 1,
    tgt_min_count: int = 1,
    src_specials: Iterable[str] = (),
    tgt_specials: Iterable[str] = (),
    src_vocab: Text | None = None,
    tgt_vocab: Text | None = None,
    unk_token: str = "<unk>",
    pad_token: str = "<blank>",
    bos_token: str = "<s>",
    eos_token: str = "</s>",
    whitespace: Whitespace = "ascii",
    transforms: Iterable[Transform] = (),
    progress: Callable[[int], object] | None = None,
) -> Vocabs:
    """Count a corpus and make its vocabularies, with the ids that OpenNMT-py 2 gives.

    The special tokens come first, then the others by falling count, with ties by code point.

    Args:
        corpus: A corpus or a list of them. None if `src_vocab` and `tgt_vocab` give both sides.
        share: Make one vocabulary for both sides, with the source's limits.
        size_multiple: Fill each vocabulary to a multiple of this size.
        src_size: The most source tokens to keep, besides the special ones. By default all.
        tgt_size: The same for the target.
        src_min_count: Keep only the source tokens that are seen this often.
        tgt_min_count: The same for the target.
        src_specials: Extra special tokens of the source, which the text may use.
        tgt_specials: The same for the target.
        src_vocab: A file or list of tokens, with or without counts, to take the source's from
            instead of counting. They are numbered anew; `load_vocabs` keeps a file's own ids.
        tgt_vocab: The same for the target.
        unk_token: The spelling of the unknown token.
        pad_token: The spelling of the padding token.
        bos_token: The spelling of the start token.
        eos_token: The spelling of the end token.
        whitespace: Where lines are split into tokens: at `"ascii"` whitespace, at any `"unicode"`
            whitespace, or at each `"space"`. The vocabularies carry the rule to every loader.
        transforms: Run after each corpus's own, before counting.
        progress: Called now and then with the number of lines read since the last call.

    Returns:
        A vocabulary for `"src"`, for `"tgt"` and for each feature's name.

    Raises:
        InputError: A file is missing or damaged, or no line can be counted.
        OptionError: An argument cannot work.

    Examples:
        >>> from nmt_inputters import Corpus, build_vocabs
        >>> vocabs = build_vocabs(Corpus(["the cat", "the dog"], ["die Katze", "der Hund"]))
        >>> vocabs["src"].tokens
        ['<unk>', '<blank>', 'the', 'cat', 'dog']
    """
    size_multiple = whole_number("size_multiple", size_multiple, 1)
    specials = _checked_specials(unk_token, pad_token, bos_token, eos_token)
    limits = {
        "src": _checked_limits("src", src_size, src_min_count, src_specials),
        "tgt": _checked_limits("tgt", tgt_size, tgt_min_count, tgt_specials),
    }
    opened = [] if corpus is None else open_corpora(corpus, whitespace)
    columns = token_columns(opened[0][1].columns) if opened else list(SIDES)
    language_model = "tgt" not in columns
    share = share or language_model

    # A shared vocabulary's counts are kept under "src".
    names = {
        column: "src" if share and column == "tgt" else vocab_name(column) for column in columns
    }
    counts = _read_vocab_files({"src": src_vocab, "tgt": tgt_vocab}, limits, share)
    if unlisted := {column: name for column, name in names.items() if name not in counts}:
        if not opened:
            raise OptionError(
                f"this needs a corpus, or both {option('src_vocab')} and {option('tgt_vocab')}"
            )
        counts |= count_tokens(opened, unlisted, checked_transforms(transforms), progress)

    unk, pad, bos, _ = specials
    if share:
        both = limits["src"]._replace(specials=limits["src"].specials + limits["tgt"].specials)
        shared = make_vocab(counts["src"], specials, specials, both, size_multiple)
        vocabs = dict.fromkeys(SIDES, shared)
    else:
        vocabs = {
            side: make_vocab(counts[side], specials, first, limits[side], size_multiple)
            for side, first in (("src", (unk, pad)), ("tgt", specials))
        }
    of_source = (unk, pad, bos) if language_model else (unk, pad)
    for side, first in (("src", of_source), ("tgt", specials)):
        for name in features_of(side, columns):
            vocabs[name] = make_vocab(counts[name], specials, first, Limits(), size_multiple)
    return Vocabs(vocabs, whitespace=whitespace, language_model=language_model)


def _checked_specials(*spellings: str) -> Specials:
    for name, spelling in zip(Specials._fields, spellings, strict=True):
        single_tokens(name, [spelling])
    unk, pad, *ends = spellings
    if unk == pad or unk in ends:
        raise OptionError(f"{option('unk_token', unk)} must differ from the other special tokens")
    return Specials(*spellings)


def _checked_limits(side: str, size: int | None, min_count: int, specials: Iterable[str]) -> Limits:
    return Limits(
        optional_whole_number(f"{side}_size", size, 0),
        whole_number(f"{side}_min_count", min_count, 0),
        single_tokens(f"{side}_specials", specials),
    )


def _read_vocab_files(
    texts: Mapping[str, Text | None], limits: Mapping[str, Limits], share: bool
) -> dict[str, Counts]:
    files = {
        side: TextFile(text, f"{side}_vocab") for side, text in texts.items() if text is not None
    }
    lists = {side: read_text_vocab(file) for side, file in files.items()}
    if share and len(files) == 2:
        src, tgt = files["src"].path, files["tgt"].path
        if os.path.samefile(src, tgt) if src and tgt else lists["src"] == lists["tgt"]:
            del lists["tgt"]
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for side, listed in lists.items():
        name = "src" if share else side
        totals[name].update(listed.as_counts(limits[name].min_count))
    return {name: Counts.of(total) for name, total in totals.items()}
