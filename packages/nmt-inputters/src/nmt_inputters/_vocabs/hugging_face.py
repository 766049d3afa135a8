"""Finding a Hugging Face tokenizer, and making a vocabulary with its ids."""

import json
import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import InputError, OptionError, import_extra
from .._reading.text_file import TextFile
from .id_maps import CONFIG_FILES, config_beside, stated_specials, tokens_by_id
from .special_tokens import ALL_SPELLINGS, guess_specials
from .vocab import Specials, Vocab
from .vocabs import parse_json

_TOKENIZER = "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(?<!\.json)")
# Tokens pass through text, in transforms and in prepared corpora, so none may hold whitespace.
_WHITESPACE = re.compile(r"\s", re.ASCII)


class LoadedTokenizer(NamedTuple):
    tokenizer: Any
    name: str
    document: dict[str, Any]  # its tokenizer.json
    config: dict[str, Any]  # the files beside that, which name the special tokens
    template: tuple[list[int], list[int]]  # the ids that it adds before and after any text


def load_tokenizer(given: Any) -> LoadedTokenizer:
    """The tokenizer of a file, a folder, a name on the Hub, JSON bytes or a live tokenizer."""
    name, config = "<tokenizer>", {}
    if hasattr(given, "to_str"):
        content = given.to_str().encode()
    elif isinstance(given, bytes):
        content = given
    elif isinstance(given, str | os.PathLike):
        name = _find_file(given)
        content, config = TextFile(name).read(), config_beside(name)
    else:
        raise OptionError(
            f"expected a path, a model's name or a tokenizers.Tokenizer, not {given!r:.60}"
        )
    return parse_tokenizer(parse_json(content, name), name, config)


def is_tokenizer(document: Any) -> bool:
    model = document.get("model") if isinstance(document, dict) else None
    return isinstance(model, dict) and "vocab" in model


def parse_tokenizer(document: Any, name: str, config: dict[str, Any]) -> LoadedTokenizer:
    if not is_tokenizer(document):
        raise InputError.at(name, None, f"this is not a {_TOKENIZER}: it describes no model")
    library = import_extra("tokenizers", "tokenizers", "A Hugging Face tokenizer")
    # The loader pads and truncates. Dropout has no seed, so ranks would disagree.
    model = document["model"] | ({"dropout": None} if "dropout" in document["model"] else {})
    plain = document | {"model": model, "padding": None, "truncation": None}
    try:
        tokenizer = library.Tokenizer.from_str(json.dumps(plain))
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on
            tokenizer = tokenizer.compile()
        template = _post_processor_ids(tokenizer)
    except Exception as error:  # before 1.0, the library raises plain Exceptions
        raise InputError.at(name, None, f"the tokenizer cannot be used ({error})") from error
    return LoadedTokenizer(tokenizer, name, document, config, template)


def vocab_of_tokenizer(loaded: LoadedTokenizer, chosen: Specials) -> Vocab:
    """`chosen` has the special tokens that the user named, and None for the others."""
    tokenizer, name, document, config, (before, after) = loaded
    ids = tokenizer.get_vocab(with_added_tokens=True)
    for role, token in chosen._asdict().items():
        if token is not None and token not in ids:
            raise OptionError(f"{role} must be one of the tokenizer's tokens, not {token!r}")
    tokens = tokens_by_id(list(ids.items()), name, max(before + after, default=0) + 1)
    model = document["model"]
    own = Specials(
        model.get("unk_token") if model.get("unk_id") is None else tokens[model["unk_id"]],
        (document.get("padding") or {}).get("pad_token"),
        tokens[before[0]] if before else None,
        tokens[after[-1]] if after else None,
    )
    candidates = zip(
        chosen, stated_specials(config), own, guess_specials(ids, ALL_SPELLINGS), strict=True
    )
    unk, pad, bos, eos = (next((t for t in each if t in ids), None) for each in candidates)
    if (pad := pad or eos) is None:
        tokens.append(pad := "<pad>")
    tokens = list(map(_visible, tokens))
    unk, pad, bos, eos = (token and _visible(token) for token in (unk, pad, bos, eos))
    template = [tokens[number] for number in before], [tokens[number] for number in after]
    return Vocab(
        tokens, unk_token=unk, pad_token=pad, bos_token=bos, eos_token=eos, template=template
    )


def _post_processor_ids(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Encode a text with and without special tokens, and see what is around it."""
    for probe in tokenizer.get_vocab():
        bare = tokenizer.encode(probe, add_special_tokens=False).ids
        full = tokenizer.encode(probe).ids
        places = [n for n in range(len(full)) if full[n : n + len(bare)] == bare]
        if bare and len(places) == 1:
            return full[: places[0]], full[places[0] + len(bare) :]
    raise ValueError("it gives no tokens, and may be untrained")


def _visible(token: str) -> str:
    return _WHITESPACE.sub(lambda match: f"<U+{ord(match[0]):04X}>", token)


def _find_file(given: str | os.PathLike[str]) -> str:
    name = os.fspath(given)
    if os.path.isdir(os.path.expanduser(name)):
        return os.path.join(name, _TOKENIZER)
    if os.path.exists(name) or not isinstance(given, str) or not _HUB_NAME.fullmatch(name):
        return name
    hub = import_extra("huggingface_hub", "tokenizers", "Fetching a tokenizer by name")
    try:
        path: str = hub.hf_hub_download(name, _TOKENIZER)
    except Exception as error:  # the HTTP client's classes differ between the library's releases
        cause = (
            f"this is no file or folder, and the Hugging Face Hub gave no {_TOKENIZER} for it "
            f"({str(error).strip().splitlines()[0]})"
        )
        raise InputError.at(name, None, cause) from error
    for config in CONFIG_FILES:  # they land in the same folder
        with suppress(hub.errors.EntryNotFoundError):
            hub.hf_hub_download(name, config)
    return path
