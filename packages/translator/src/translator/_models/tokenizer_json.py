"""Making and editing tokenizers in the JSON form of the `tokenizers` library."""

import base64
import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer

Spec = dict[str, Any]

METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
# A unigram piece with this score is used only for text that no other piece can spell.
LAST_RESORT = -1e4
SENTENCEPIECE_BPE = 2
# A text's own ▁ would come back as a space, so a private-use character stands for it.
ESCAPED_MARK = "\U000f2581"
EXACT_SPELLING = {"type": "Replace", "pattern": {"String": "▁"}, "content": ESCAPED_MARK}


def spec_of(tokenizer: Tokenizer) -> Spec:
    spec: Spec = json.loads(tokenizer.to_str())
    return spec | {"truncation": None, "padding": None}


def build(spec: Spec) -> Tokenizer:
    return Tokenizer.from_str(json.dumps(spec))


def replace(pattern: str, content: str) -> Spec:
    """A normaliser that replaces a regular expression's matches."""
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def normalizers(*steps: Spec) -> Spec:
    return {"type": "Sequence", "normalizers": list(steps)}


def new_spec(model: Spec, **stages: Spec) -> Spec:
    unset = dict.fromkeys(["normalizer", "pre_tokenizer", "post_processor", "decoder"])
    return {"version": "1.0", "added_tokens": [], "model": model, **unset, **stages}


def normalizing(normalizer: Spec | None) -> Callable[[str], str]:
    """A normaliser, as a function."""
    model = {"type": "BPE", "vocab": {}, "merges": []}
    built = build(new_spec(model) | {"normalizer": normalizer}).normalizer
    return str if built is None else built.normalize_str


def is_sentencepiece(spec: Spec) -> bool:
    """Whether it writes spaces as ▁. The others cut bytes, or words of a closed list."""
    return "▁" in json.dumps(spec["decoder"], ensure_ascii=False)


def spelling_exactly(spec: Spec) -> Spec:
    """The SentencePiece-like tokenizer that decodes any text to just what it encoded."""
    unescape = {"type": "Replace", "pattern": {"String": ESCAPED_MARK}, "content": "▁"}
    from_bytes = [{"type": "ByteFallback"}] if spec["model"].get("byte_fallback") else []
    return spec | {
        "normalizer": EXACT_SPELLING,
        "pre_tokenizer": METASPACE,
        "decoder": {"type": "Sequence", "decoders": [METASPACE, *from_bytes, unescape]},
    }


def pieces_of(spec: Spec) -> dict[int, str]:
    """Each id's spelling, those of added tokens included."""
    vocab = spec["model"]["vocab"]
    if spec["model"]["type"] == "Unigram":
        pieces = {index: piece for index, (piece, _) in enumerate(vocab)}
    else:
        pieces = {index: piece for piece, index in vocab.items()}
    return pieces | {token["id"]: token["content"] for token in spec["added_tokens"]}


def with_pieces(spec: Spec, pieces: Sequence[str]) -> Spec:
    """The tokenizer whose model spells id `i` as `pieces[i]`."""
    model = copy.copy(spec["model"])
    if model["type"] == "Unigram":
        scores = dict(model["vocab"])
        model["vocab"] = [[piece, scores.get(piece, LAST_RESORT)] for piece in pieces]
    else:
        model["vocab"] = {piece: index for index, piece in enumerate(pieces)}
    return spec | {"model": model}


def with_added_tokens(spec: Spec, ids: Iterable[int], special: bool) -> Spec:
    """Added tokens are found whole in a text. Decoding leaves out the special ones."""
    pieces = pieces_of(spec)
    options = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = {token["id"]: token for token in spec["added_tokens"]}
    added |= {i: {"id": i, "content": pieces[i], "special": special, **options} for i in ids}
    return spec | {"added_tokens": [added[index] for index in sorted(added)]}


def reading_text_only(spec: Spec) -> Spec:
    """The tokenizer to which `</s>` in a sentence is text, and not the end of it."""
    special = {token["id"] for token in spec["added_tokens"] if token["special"]}
    plain = [token for token in spec["added_tokens"] if not token["special"]]
    if spec["model"]["type"] == "Unigram":
        # A unigram model would still find the piece, but no word that reaches it has a space.
        pieces = sorted(pieces_of(spec).items())
        spec = with_pieces(spec, [f"{text} " if i in special else text for i, text in pieces])
    return spec | {"added_tokens": plain}


def with_template(spec: Spec, before: Sequence[int], after: Sequence[int]) -> Spec:
    """The tokenizer that puts these ids around each text."""
    pieces = pieces_of(spec)
    start, end = (
        [{"SpecialToken": {"id": pieces[index], "type_id": 0}} for index in ids]
        for ids in (before, after)
    )
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    template = {
        "type": "TemplateProcessing",
        "single": [*start, first, *end],
        "pair": [*start, first, second, *end],
        "special_tokens": {
            pieces[index]: {"id": pieces[index], "ids": [index], "tokens": [pieces[index]]}
            for index in [*before, *after]
        },
    }
    return spec | {"post_processor": template}


def merges_of(scores: Mapping[str, float]) -> list[tuple[str, str]]:
    """SentencePiece joins any two neighbours that spell a piece, the best piece first."""
    return [
        (piece[:cut], piece[cut:])
        for piece in sorted(scores, key=lambda piece: -scores[piece])
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]


def from_sentencepiece(model_proto: bytes, ids: Mapping[str, int], unk_token: str) -> Spec:
    """A tokenizer that cuts text as a SentencePiece model does, and numbers pieces by `ids`."""
    proto = sentencepiece_model_pb2.ModelProto.FromString(model_proto)  # type: ignore[attr-defined]
    kind, normalizing = proto.trainer_spec.model_type, proto.normalizer_spec
    scores = {
        piece.piece: piece.score
        for piece in proto.pieces
        if piece.type in (piece.NORMAL, piece.USER_DEFINED) and piece.piece in ids
    }
    model: Spec = {"byte_fallback": proto.trainer_spec.byte_fallback}
    if kind == SENTENCEPIECE_BPE:
        model |= {"type": "BPE", "vocab": dict(ids), "merges": merges_of(scores)}
        model |= {"unk_token": unk_token, "fuse_unk": True}
    else:
        spelled = {index: piece for piece, index in ids.items()}
        pieces = [spelled.get(index, f"<unused {index}>") for index in range(max(spelled) + 1)]
        model |= {"type": "Unigram", "unk_id": ids[unk_token]}
        model["vocab"] = [[piece, scores.get(piece, LAST_RESORT)] for piece in pieces]
    steps = []
    if normalizing.precompiled_charsmap:
        rules = base64.b64encode(normalizing.precompiled_charsmap).decode()
        steps.append({"type": "Precompiled", "precompiled_charsmap": rules})
    if normalizing.remove_extra_whitespaces:
        steps += [replace(" +", " "), replace("^ | $", "")]
    spaces = METASPACE | {
        "prepend_scheme": "always" if normalizing.add_dummy_prefix else "never",
        "split": proto.trainer_spec.split_by_whitespace,
    }
    decoder = {"type": "Sequence", "decoders": [spaces, {"type": "ByteFallback"}]}
    return new_spec(
        model,
        normalizer=normalizers(*steps),
        pre_tokenizer=spaces,
        decoder=decoder if model["byte_fallback"] else spaces,
    )
