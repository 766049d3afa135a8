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
from typing import Any, NamedTuple

from .._tokens.splitting import UNICODE_SPACES, Whitespace
from .safe_pickle import Placeholder
from .special_tokens import guess_specials
from .vocab import Specials, Vocab
from .vocabs import LONE_NAME, Vocabs

_BOOKKEEPING = ("corpus_id", "indices")
_FIELD_SPECIALS = ("unk_token", "pad_token", "init_token", "eos_token")


class _Found(NamedTuple):
    tokens: list[str]
    stated: dict[str, str]  # the specials' spellings that the object itself gives


def find_vocabs(stored: Any) -> Vocabs:
    """The vocabularies in a live object, or in one that `load_safely` gave. There may be none."""
    stored = _entries(stored).get("vocab", stored)
    found = {
        name: each
        for name, candidate in _candidates(stored)
        if name not in _BOOKKEEPING and (each := _read(candidate))
    }
    settings = _entries(stored)
    of_source = found["src"].stated if "src" in found else {}
    has_no_start = (
        settings.get("decoder_start_token") == "" and settings.get("data_task") != "seq2seq"
    )
    language_model = (
        has_no_start
        or settings.get("data_task") == "lm"
        or (
            "tgt" in found
            and "bos_token" in of_source
            and "eos_token" not in of_source
            and "bos_token" not in found["tgt"].stated
        )
    )
    for_all = _spellings(_entries(settings.get("specials")), Specials._fields)
    for_all |= _spellings({"bos_token": settings.get("decoder_start_token")}, Specials._fields)

    vocabs: dict[str, Vocab] = {}
    for name, (tokens, stated) in found.items():
        specials: dict[str, Any] = guess_specials(tokens)._asdict() | for_all
        # Of the Fields that share a vocabulary, only the target's knows its start and end.
        for other in found.values():
            specials |= other.stated if other.tokens == tokens else {}
        specials |= stated
        if has_no_start:
            specials["bos_token"] = None
        elif language_model and specials["bos_token"] not in tokens:
            # OpenNMT-py 2 left it out, so such a model has learned to start from unknown.
            specials["bos_token"] = specials["unk_token"]
        vocab = Vocab(tokens, **specials)
        vocabs[name] = next((other for other in vocabs.values() if other == vocab), vocab)
    is_eole = "decoder_start_token" in settings and "data_task" not in settings
    whitespace = "space" if is_eole else old_whitespace(vocabs.values())
    return Vocabs(vocabs, whitespace=whitespace, language_model=language_model)


def is_opennmt_3(stored: Any) -> bool:
    settings = _entries(_entries(stored).get("vocab", stored))
    return "decoder_start_token" in settings and "data_task" in settings


def old_whitespace(vocabs: Iterable[Vocab]) -> Whitespace:
    """Old toolkits split with str.split, unless a token shows that this one did not."""
    spelled = "".join(token for vocab in vocabs for token in vocab)
    return "ascii" if any(space in spelled for space in UNICODE_SPACES) else "unicode"


def _candidates(stored: Any) -> Iterator[tuple[str, Any]]:
    """Each object that may be a vocabulary, with its name."""
    yield LONE_NAME, stored
    for name, member in _members(_attributes(stored).get("fields", stored)):
        if name in ("src_feats", "tgt_feats") and isinstance(member, list):
            yield from ((f"{name[:-1]}_{n}", tokens) for n, tokens in enumerate(member))
        elif name in ("src_feats", "tgt_feats"):
            yield from _members(member)
        elif name in ("src", "tgt") or not isinstance(member, list):
            # Just before 1.0, each field was wrapped in a list of pairs.
            for inner_name, inner in _members(member) or [(name, member)]:
                yield from _members(_attributes(inner).get("fields")) or [(inner_name, inner)]


def _members(stored: Any) -> list[tuple[str, Any]]:
    pairs = stored if isinstance(stored, list | tuple) else _entries(stored).items()
    return [
        (pair[0], pair[1])
        for pair in pairs
        if isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
    ]


def _read(stored: Any) -> _Found | None:
    """A token list, a Vocab, or a Field or module that holds a Vocab."""
    stated = _spellings(_attributes(stored), _FIELD_SPECIALS)
    vocab = _attributes(stored).get("vocab", stored)
    # `stoi` is not to be trusted: as a defaultdict it gained every unknown word looked up.
    tokens, kinds = _attributes(vocab).get("itos"), (str, int, float)
    default_ids: Any = ()
    if isinstance(vocab, Placeholder) and isinstance(vocab.state, tuple) and len(vocab.state) == 4:
        _version, default_ids, tokens, _tensors = vocab.state  # torchtext 0.10's compiled class
    elif isinstance(vocab, list) and all(isinstance(token, str) for token in vocab):
        tokens = vocab
    if not (tokens and isinstance(tokens, list) and all(isinstance(t, kinds) for t in tokens)):
        return None
    if default_ids and 0 <= default_ids[0] < len(tokens):
        stated["unk_token"] = tokens[default_ids[0]]
    return _Found(list(map(str, tokens)), stated)


def _spellings(attributes: Mapping[Any, Any], names: Iterable[str]) -> dict[str, str]:
    spellings = zip(Specials._fields, map(attributes.get, names), strict=True)
    return {special: token for special, token in spellings if isinstance(token, str) and token}


def _attributes(stored: Any) -> Mapping[Any, Any]:
    attributes = (
        stored.state if isinstance(stored, Placeholder) else getattr(stored, "__dict__", None)
    )
    return attributes if isinstance(attributes, dict) else {}


def _entries(stored: Any) -> Mapping[Any, Any]:
    if isinstance(stored, Placeholder):
        return stored.entries
    return stored if isinstance(stored, Mapping) else {}
