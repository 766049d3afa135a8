"""A model to train from nothing: tokenizers learned from the text, and random weights."""

import io
import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import nn

from translator._models import tokenizer_json
from translator._models.architecture import Architecture, SearchSettings, StackShape
from translator._models.model import Model
from translator._models.tokenizer_json import Spec, replace
from translator._models.transformer import Attention, FeedForward, Transformer
from translator._text.codec import Codec, TextSettings
from translator._training.corpora import Pair
from translator._training.recipes import Shape, Unit

SPECIALS = ["<unk>", "<blank>", "<s>", "</s>"]
UNK, PAD, START, END = range(4)
BEAMS = 5
LENGTH_PENALTIES = {"letters": 1.0, "subwords": 1.25}
# SentencePiece holds its text in memory, and a word of over 65,535 characters ends its process.
MOST_LINES, LONGEST_LINE = 2_000_000, 4000
LINES_FOR_LENGTH_RATIO = 10_000

Pairs = Callable[[], Iterable[Pair]]
LOWER_CASE = {"type": "Lowercase"}
SPELLING = tokenizer_json.normalizers(
    {"type": "NFKD"}, LOWER_CASE, {"type": "StripAccents"}, replace("’", "'"), replace(r"\s", "")
)


def letter_tokenizers(pairs: Pairs) -> tuple[Spec, Spec]:
    """Sources are spelled in letters, and targets are symbols with spaces between them."""
    spell = tokenizer_json.normalizing(SPELLING)
    sources, targets = zip(*pairs(), strict=True)
    tokens = sorted({*spell("".join(sources)), *" ".join(targets).split()})
    vocab = {token: index for index, token in enumerate([*SPECIALS, *tokens])}
    letters = {"type": "BPE", "vocab": vocab, "merges": [], "unk_token": SPECIALS[UNK]}
    symbols = {"type": "WordLevel", "vocab": vocab, "unk_token": SPECIALS[UNK]}
    return (
        tokenizer_json.new_spec(letters | {"fuse_unk": True}, normalizer=SPELLING),
        tokenizer_json.new_spec(symbols, pre_tokenizer={"type": "WhitespaceSplit"}),
    )


def learn_subwords(lines: Callable[[], Iterable[str]], size: int) -> bytes:
    """A BPE model that changes no character of its text."""
    characters = set[str]().union(*lines())
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(line[:LONGEST_LINE] for line in lines()),
        model_writer=model,
        model_type="bpe",
        normalization_rule_name="identity",
        # Scripts such as Chinese have more characters than that, and small corpora fewer pieces.
        vocab_size=max(size, 2 * len(characters) + 2 * len(SPECIALS)),
        hard_vocab_limit=False,
        character_coverage=1.0,
        split_by_unicode_script=False,
        input_sentence_size=MOST_LINES,
        max_sentence_length=4 * LONGEST_LINE,
        unk_id=UNK,
        pad_id=PAD,
        bos_id=START,
        eos_id=END,
        pad_piece=SPECIALS[PAD],
        minloglevel=2,
    )
    return model.getvalue()


def subword_tokenizers(pairs: Pairs, size: int) -> tuple[Spec, Spec, bytes]:
    has_capitals = any(source != source.lower() for source, _ in pairs())
    reading = tokenizer_json.normalizers(
        {"type": "NFC"},
        *([] if has_capitals else [LOWER_CASE]),
        replace(r"\s+", " "),
        replace("^ | $", ""),
    )
    read, write = map(tokenizer_json.normalizing, (reading, tokenizer_json.EXACT_SPELLING))
    proto = learn_subwords(
        lambda: (side for source, target in pairs() for side in (read(source), write(target))), size
    )
    processor = SentencePieceProcessor(model_proto=proto)
    ids = {processor.id_to_piece(index): index for index in range(len(processor))}
    spec = tokenizer_json.from_sentencepiece(proto, ids, SPECIALS[UNK])
    return spec | {"normalizer": reading}, tokenizer_json.spelling_exactly(spec), proto


def learn_codec(
    pairs: Pairs, unit: Unit, subwords: int, max_tokens: int, language: str | None = None
) -> Codec:
    if unit == "letters":
        (source, target), proto = letter_tokenizers(pairs), b""
    else:
        source, target, proto = subword_tokenizers(pairs, subwords)
    target = tokenizer_json.with_added_tokens(target, range(len(SPECIALS)), special=True)
    settings = TextSettings(PAD, UNK, max_tokens, unit == "subwords", language)
    return Codec(tokenizer_json.build(source), tokenizer_json.build(target), settings, proto)


def length_ratio(pairs: Pairs, codec: Codec) -> int:
    """A limit on a translation's length, against its source's, that nearly all pairs keep to."""
    ratios = [
        len(codec.target.encode(target)) / max(1, len(codec.source.encode(source)))
        for source, target in itertools.islice(pairs(), LINES_FOR_LENGTH_RATIO)
    ]
    return max(2, math.ceil(np.quantile(ratios, 0.99)))


@torch.no_grad()
def new_network(shape: Shape, vocab_size: int, max_positions: int) -> Transformer:
    encoder, decoder = (
        StackShape(
            vocab_size=vocab_size,
            layers=layers,
            heads=shape.heads,
            head_width=shape.width // shape.heads,
            hidden=shape.hidden,
        )
        for layers in (shape.encoder_layers, shape.decoder_layers)
    )
    network = Transformer(
        Architecture(
            width=shape.width,
            encoder=encoder,
            decoder=decoder,
            max_positions=max_positions,
            embedding_scale=shape.width**0.5,
            neighbours=shape.neighbours,
        )
    )
    nn.init.normal_(network.output.weight, std=shape.width**-0.5)
    angles = torch.arange(max_positions)[:, None] * 1000 ** -torch.linspace(0, 1, shape.width // 2)
    for stack in (network.encoder, network.decoder):
        assert stack.positions is not None
        stack.positions.copy_(torch.cat([angles.sin(), angles.cos()], 1))
    for block in network.modules():
        if isinstance(block, Attention | FeedForward):
            block.output.weight.zero_()
    # With all signs alike, the shared embedding would begin by predicting the last token again.
    network.get_parameter("decoder.norm.weight")[::2] = -1
    return network


def new_model(
    pairs: Pairs, unit: Unit, shape: Shape, max_tokens: int, seed: int, language: str | None = None
) -> Model:
    codec = learn_codec(pairs, unit, shape.subwords, max_tokens, language)
    search = SearchSettings(
        start_id=START,
        end_ids=(END,),
        pad_id=PAD,
        beams=BEAMS,
        length_ratio=length_ratio(pairs, codec),
        length_penalty=LENGTH_PENALTIES[unit],
        banned=((UNK,), (PAD,), (START,)),
        renormalize=True,
    )
    torch.manual_seed(seed)
    return Model(new_network(shape, codec.target.get_vocab_size(), 2 * max_tokens), codec, search)
