"""Splitting a block into tokens, and checking its columns against each other."""

import re
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Ragged, row_of
from .._tokens.columns import ALIGN, SIDES, features_of, token_columns
from .._tokens.splitting import Tokens, split_tokens
from .text_block import TextBlock

_LINKS = re.compile(rb"\s*+(?:[0-9]{1,9}-[0-9]{1,9}\s++)*+")


class TokenBlock(NamedTuple):
    block: TextBlock  # its `columns` may be the text from before transforms
    tokens: dict[str, Tokens]
    links: Ragged | None  # source and target positions, by turns
    usable: Array  # no side is empty, and no transform has dropped the line


def check_block(block: TextBlock) -> TokenBlock:
    tokens = {
        column: split_tokens(block.columns[column], block.whitespace)
        for column in token_columns(block.columns)
    }
    usable = has_both_sides(tokens) & ~block.filtered
    for side in (side for side in SIDES if side in tokens):
        words = tokens[side].lengths
        for name, column in features_of(side, tokens).items():
            values = tokens[column].lengths
            for row in np.flatnonzero((values != words) & (words > 0))[:1]:
                cause = f"{values[row]} values of the feature {name!r} for {words[row]} words"
                raise block.error([column, side], row, cause)
    links = _parse_links(block) if ALIGN in block.columns else None
    if links is not None:
        _check_link_ranges(links, tokens, usable, block)
    return TokenBlock(block, tokens, links, usable)


def has_both_sides(tokens: dict[str, Tokens]) -> Array:
    has_words: Array = (tokens["src"].lengths > 0) & (tokens.get("tgt", tokens["src"]).lengths > 0)
    return has_words


def _parse_links(block: TextBlock) -> Ragged:
    text = block.columns[ALIGN]
    well_formed = _LINKS.match(text)
    assert well_formed  # it matches the empty string
    if rest := text[well_formed.end() :]:
        link = rest.split(maxsplit=1)[0].decode()
        cause = f"{link[:60]!r} is not a link; write the source and target positions as in 0-2"
        raise block.error([ALIGN], text.count(b"\n", 0, well_formed.end()), cause)
    numbers = text.replace(b"-", b" ")
    values = np.fromstring(numbers, np.int32, sep=" ") if text.strip() else np.zeros(0, np.int32)
    return Ragged(values, split_tokens(numbers).lengths)


def _check_link_ranges(
    links: Ragged, tokens: dict[str, Tokens], usable: Array, block: TextBlock
) -> None:
    rows = np.repeat(np.arange(len(usable)), links.lengths // 2)
    sources, targets = links.values[::2], links.values[1::2]
    src_words, tgt_words = tokens["src"].lengths[rows], tokens["tgt"].lengths[rows]
    for bad in np.flatnonzero(((sources >= src_words) | (targets >= tgt_words)) & usable[rows])[:1]:
        cause = (
            f"the link {sources[bad]}-{targets[bad]} is out of range for {src_words[bad]} source "
            f"and {tgt_words[bad]} target words (positions start at 0)"
        )
        side = "src" if sources[bad] >= src_words[bad] else "tgt"
        raise block.error([ALIGN, side], row_of(links.lengths, 2 * bad), cause)
