"""The ids that each toolkit gives to the tokens of a text vocabulary."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

from .._errors import InputError
from .._messages import log, option
from .ranking import Counts, Limits, make_vocab
from .special_tokens import ALL_SPELLINGS, guess_specials, with_lacking_specials
from .text_formats import TokenList, read_token_list
from .vocab import Specials, Vocab

TextFormat: TypeAlias = Literal[
    "opennmt", "opennmt3", "eole", "fairseq", "sentencepiece", "marian", "lines"
]
TEXT_FORMATS = get_args(TextFormat)

_FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
_MARIAN_SPECIALS = ["</s>", "<unk>"]
_OPENNMT_SPECIALS = [token for token in Specials() if token]


def text_vocab(lines: Sequence[str], name: str, text_format: TextFormat | None) -> Vocab:
    """Without `text_format`, the toolkit is told from the lines, or else the user is asked."""
    if text_format in ("marian", "lines"):
        return _by_line_number(_verbatim_tokens(lines, name), text_format)
    listed = read_token_list(lines, name, is_format_known=text_format is not None)
    if text_format is None and listed.format == "opennmt":
        return _of_unknown_toolkit(lines, listed, name)
    return _with_ids_of(text_format or listed.format, lines, listed, name)


def _with_ids_of(toolkit: str, lines: Sequence[str], listed: TokenList, name: str) -> Vocab:
    if toolkit == "fairseq":
        return Vocab([*_FAIRSEQ_SPECIALS, *listed.tokens], pad_token="<pad>")
    if toolkit == "sentencepiece":
        return with_lacking_specials(listed.tokens, guess_specials(listed.tokens))
    if toolkit == "opennmt":
        return make_vocab(Counts.of(listed.as_counts(1)), Specials(), Specials(), Limits(), 1)
    if listed.counts is not None:
        return _as_opennmt_3(list(itertools.compress(listed.tokens, listed.counts)))
    is_plain = listed.format == "opennmt"
    return _as_opennmt_3(_verbatim_tokens(lines, name) if is_plain else listed.tokens)


def _as_opennmt_3(tokens: list[str]) -> Vocab:
    lacking = [token for token in _OPENNMT_SPECIALS if token not in tokens]
    return Vocab(dict.fromkeys([*lacking, *tokens]))


def _by_line_number(tokens: list[str], toolkit: str) -> Vocab:
    tokens = list(dict.fromkeys(tokens)) if toolkit == "marian" else tokens
    return with_lacking_specials(tokens, guess_specials(tokens, ALL_SPELLINGS))


def _of_unknown_toolkit(lines: Sequence[str], listed: TokenList, name: str) -> Vocab:
    unk, pad, bos, eos = specials = guess_specials(listed.tokens, ALL_SPELLINGS)
    if listed.counts is None and (unk in listed.tokens or listed.tokens[0] in specials):
        # The list places its own special tokens.
        tokens = _verbatim_tokens(lines, name)
        irregular = _first_irregular_line(tokens)
        if all(tokens) and tokens[:2] == _MARIAN_SPECIALS:
            return _by_line_number(tokens, "marian")
        if not irregular and ({unk, pad, bos, eos} <= set(tokens) or unk != "<unk>"):
            return _by_line_number(tokens, "lines")
        problem = "a blank line or a repeated token" if irregular else "only some special tokens"
        cause = (
            f"toolkits give other ids to a list with {problem}; say which one wrote it: "
            f"{option('text_format', 'lines')} if each id is the line's number, or else 'marian', "
            "'opennmt' (2 and earlier), 'opennmt3' or 'eole'"
        )
        raise InputError.at(name, irregular, cause)
    older, newer = (_with_ids_of(each, lines, listed, name) for each in ("opennmt", "opennmt3"))
    if older != newer:
        log.warning(
            "%s: read with the ids of OpenNMT-py 2, which differ from those of OpenNMT-py 3 and "
            "Eole; give %s to keep them, or else 'opennmt3' or 'eole'",
            name,
            option("text_format", "opennmt"),
        )
    return older


def _first_irregular_line(tokens: list[str]) -> int | None:
    seen = {"": 0}
    return next((n for n, token in enumerate(tokens, 1) if seen.setdefault(token, n) != n), None)


def _verbatim_tokens(lines: Sequence[str], name: str) -> list[str]:
    """One token for each line up to the last that is not blank, even if it is only whitespace."""
    end = max((n for n, line in enumerate(lines, 1) if line.strip(" \t\r")), default=0)
    if not end:
        raise InputError.at(name, None, "the vocabulary file is empty")
    lines = lines[:end]
    ending_in_cr = [number for number, line in enumerate(lines, 1) if line.endswith("\r")]
    is_crlf = 2 * len(ending_in_cr) >= len(lines)
    if ending_in_cr and not is_crlf:
        log.warning(
            "%s, line %d: most lines end in LF alone, so this CR is read as part of the token",
            name,
            ending_in_cr[0],
        )
    lines = [line.rstrip("\r") for line in lines] if is_crlf else lines
    # Space around a token is an editor's, unless it is all that tells the token from another.
    stripped = [line.strip(" \t") for line in lines]
    counts = Counter(stripped)
    pairs = zip(lines, stripped, strict=True)
    return [token if token and counts[token] == 1 else line for line, token in pairs]
