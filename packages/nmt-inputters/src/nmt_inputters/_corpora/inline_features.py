"""Features written into the text, as word￨feature."""

import numpy as np

from .._arrays import Array, row_of, spread
from .._errors import InputError
from .._tokens.splitting import split_tokens

SEPARATOR = "￨".encode()
_MARK = 0xFF  # never in UTF-8


def split_inline(text: bytes, feature_count: int, name: str, lines: Array) -> list[bytes]:
    """The text of the words, then that of each feature."""
    marked = text.replace(SEPARATOR, bytes([_MARK]))
    octets = np.frombuffer(marked, np.uint8)
    tokens = split_tokens(marked)
    marks = np.flatnonzero(octets == _MARK)
    ends = tokens.starts + tokens.sizes
    is_bad = np.diff(np.searchsorted(marks, ends), prepend=0) != feature_count
    if not is_bad.any():
        edges = np.column_stack([tokens.starts - 1, marks.reshape(-1, feature_count), ends])
        is_bad = (np.diff(edges) == 1).any(axis=1)
    if is_bad.any():
        first = np.flatnonzero(is_bad)[:1]
        token = tokens.spell(first)[0].replace(bytes([_MARK]), SEPARATOR).decode()
        cause = f"{token[:60]!r} does not have the form {'word' + '￨feature' * feature_count}"
        raise InputError.at(name, int(lines[row_of(tokens.lengths, first[0])]) + 1, cause)

    is_between = np.ones(len(octets), bool)
    is_between[spread(tokens.starts, tokens.sizes)] = False
    texts = []
    for part in range(feature_count + 1):
        keep = is_between.copy()
        keep[spread(edges[:, part] + 1, edges[:, part + 1] - edges[:, part] - 1)] = True
        texts.append(octets[keep].tobytes())
    return texts
