"""The NumPy tokenizer and hash table, against bytes.split and dict."""

import sys
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from samples import decoded

from nmt_inputters import Corpus, Loader, build_vocabs
from nmt_inputters._tokens.splitting import UNICODE_SPACES, as_tokens, split_tokens
from nmt_inputters._tokens.table import MISSING, TokenTable

# Tokens that agree in their first 8, 16 or 64 bytes, or differ only by a NUL.
awkward = st.builds(
    lambda stem, end: "a" * stem + end,
    st.sampled_from([0, 7, 8, 14, 15, 16, 17, 62, 63, 64, 65]),
    st.text("a\0\x01é\xa0\u2028🙂", max_size=3),
)
lines = st.lists(st.lists(awkward | st.text(" \t\r\x0b\x0c\x1f", max_size=2)).map("".join))


@given(lines)
def test_tokens_are_those_of_bytes_split(lines):
    tokens = split_tokens("".join(f"{line}\n" for line in lines).encode())
    expected = [line.encode().split() for line in lines]
    assert tokens.lengths.tolist() == list(map(len, expected))
    assert tokens.spell(slice(None)) == [token for line in expected for token in line]


@given(st.lists(st.lists(awkward)), st.lists(awkward))
def test_the_table_numbers_tokens_as_a_dict_would(blocks, queries):
    table, numbers = TokenTable(), {}
    for block in blocks:
        for token, number in zip(block, table.add(as_tokens(block)).tolist(), strict=True):
            assert numbers.setdefault(token, number) == number
    assert sorted(numbers.values()) == list(range(len(table)))
    assert dict(zip(*table.spellings(), strict=True)) == numbers
    assert table.find(as_tokens(queries)).tolist() == [numbers.get(q, MISSING) for q in queries]


def test_a_large_vocabulary_survives_the_table_growing():
    words = [f"{n * n % 70001:x}" + "long_enough_for_two_words" * (n % 3) for n in range(150_000)]
    lines = [" ".join(words[n : n + 10]) for n in range(0, len(words), 10)]
    vocabs, counts = build_vocabs(Corpus(lines)), Counter(words)
    assert vocabs["src"].tokens[4:] == sorted(counts, key=lambda word: (-counts[word], word))
    assert decoded(Loader(Corpus(lines), vocabs, shuffle=False), vocabs) == [
        f"<s> {x}" for x in lines
    ]


def test_unicode_whitespace_is_exactly_that_of_str_split():
    spaces = {c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace()}
    assert set(UNICODE_SPACES) == {c for c in spaces if not c.encode().isspace()}
