"""Finding the vocabularies in the objects of OpenNMT-py, Eole and torchtext, by their shape.

| Writer | Object |
| --- | --- |
| torchtext | a Vocab (`itos`), or a Field (`vocab` and the specials' spellings) |
| OpenNMT-py 0.x | a list of (name, Vocab) pairs |
| OpenNMT-py 1.x, 2.x | a dict of Fields, and of TextMultiFields (`fields`: name and Field pairs) |
| OpenNMT-py 3.x, Eole | a dict of token lists |
| a checkpoint | a dict with one of these under "vocab" |
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._tokens.splitting import UNICODE_SPACES, Whitespace
from .inert_pickle import Inert
from .text_formats import guess_specials
from .vocab import Specials, Vocab
from .vocabs import LONE_NAME, Vocabs

_BOOKKEEPING = ("corpus_id", "indices")
_FIELD_SPECIALS = ("unk_token", "pad_token", "init_token", "eos_token")
_MAX_NESTING = 4

# A name, its tokens, and the spellings that its Field states.
_Found = tuple[str, list[Any], dict[str, str]]


def find_vocabs(stored: Any) -> Vocabs:
    """The vocabularies in a live or an inert object. There may be none."""
    if "vocab" in _entries(stored):
        stored = _entries(stored)["vocab"]
    found = [
        each for each in _search(LONE_NAME, stored, _MAX_NESTING) if each[0] not in _BOOKKEEPING
    ]
    eole_specials = _stated(_entries(_entries(stored).get("specials")), Specials._fields)
    source_starts = any(name == "src" and "bos_token" in stated for name, _, stated in found)
    source_ends = any(name == "src" and "eos_token" in stated for name, _, stated in found)
    language_model = (source_starts and not source_ends) or _entries(stored).get(
        "data_task"
    ) == "lm"

    vocabs: dict[str, Vocab] = {}
    for name, listed, stated in found:
        tokens = list(map(str, listed))
        specials = guess_specials(tokens)._asdict() | eole_specials
        # Of the Fields that share a vocabulary, only the target's knows its start and end.
        for _, other, other_stated in found:
            specials |= other_stated if other == listed else {}
        specials |= stated
        if language_model and specials["bos_token"] not in tokens:
            # OpenNMT-py 2 left it out, so such a model has learned to start from unknown.
            specials["bos_token"] = specials["unk_token"]
        vocab = Vocab(tokens, **specials)
        vocabs[name] = next((other for other in vocabs.values() if other == vocab), vocab)
    return Vocabs(vocabs, whitespace=old_whitespace(vocabs.values()), language_model=language_model)


def old_whitespace(vocabs: Iterable[Vocab]) -> Whitespace:
    """Old toolkits split with str.split, unless a token shows that this one did not."""
    spelled = "".join(token for vocab in vocabs for token in vocab)
    return "ascii" if any(space in spelled for space in UNICODE_SPACES) else "unicode"


def _search(name: str, stored: Any, depth: int) -> Iterator[_Found]:
    attributes = _attributes(stored)
    if tokens := _tokens(stored) or _tokens(attributes.get("vocab")):
        if name not in (LONE_NAME, "src", "tgt") and not attributes and depth == _MAX_NESTING - 1:
            return  # a list of strings in some checkpoint's settings
        yield name, tokens, _stated(attributes, _FIELD_SPECIALS)
    elif depth:
        for child_name, child in _children(name, attributes.get("fields", stored)):
            yield from _search(child_name, child, depth - 1)


def _children(name: str, stored: Any) -> Iterator[tuple[str, Any]]:
    yield from ((key, value) for key, value in _entries(stored).items() if isinstance(key, str))
    for number, element in enumerate(stored if isinstance(stored, list | tuple) else ()):
        if name.endswith("_feats") and _tokens(element):
            yield f"{name.removesuffix('s')}_{number}", element
        elif (
            isinstance(element, list | tuple) and len(element) == 2 and isinstance(element[0], str)
        ):
            yield element[0], element[1]


def _tokens(stored: Any) -> list[Any] | None:
    # `stoi` is not to be trusted: as a defaultdict it gained every unknown word looked up.
    if isinstance(itos := _attributes(stored).get("itos"), list):
        return itos if all(isinstance(token, str | int | float) for token in itos) else None
    if isinstance(stored, Inert) and isinstance(stored.state, tuple) and len(stored.state) == 4:
        stored = stored.state[2]  # torchtext's compiled Vocab: version, default, tokens, tensors
    is_token_list = isinstance(stored, list) and all(isinstance(token, str) for token in stored)
    return stored if is_token_list else None


def _stated(attributes: Mapping[Any, Any], names: Iterable[str]) -> dict[str, str]:
    spellings = zip(Specials._fields, map(attributes.get, names), strict=True)
    return {special: token for special, token in spellings if isinstance(token, str) and token}


def _attributes(stored: Any) -> Mapping[Any, Any]:
    attributes = stored.state if isinstance(stored, Inert) else getattr(stored, "__dict__", None)
    return attributes if isinstance(attributes, dict) else {}


def _entries(stored: Any) -> Mapping[Any, Any]:
    if isinstance(stored, Inert):
        return stored.entries
    return stored if isinstance(stored, Mapping) else {}
