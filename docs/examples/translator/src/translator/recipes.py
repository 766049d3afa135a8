"""The model's size and training settings for each kind of token."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_tokens: int
    # Pairs sorted together. With many short ones, a batch would hold a single target length.
    window: int
    width: int
    hidden: int
    heads: int
    # Source tokens on each side that are mixed into a position before the encoder.
    neighbours: int
    encoder_layers: int
    decoder_layers: int
    dropout: float
    label_smoothing: float
    matrix_rate: float
    other_rate: float
    weight_decay: float
    # A hypothesis ranks by its log-probability over its length to this power.
    length_exponent: float


RECIPES = {
    "letters": Recipe(
        steps=1600,
        batch_tokens=1024,
        window=2048,
        width=96,
        hidden=256,
        heads=4,
        neighbours=2,
        encoder_layers=2,
        decoder_layers=2,
        dropout=0.0,
        label_smoothing=0.05,
        matrix_rate=0.016,
        other_rate=0.006,
        weight_decay=0.01,
        length_exponent=1.0,
    ),
    # Chosen on Multi30k's `val` set.
    "subwords": Recipe(
        steps=3200,
        batch_tokens=2048,
        window=32768,
        width=128,
        hidden=384,
        heads=4,
        neighbours=1,
        encoder_layers=3,
        decoder_layers=2,
        dropout=0.15,
        label_smoothing=0.1,
        matrix_rate=0.012,
        other_rate=0.006,
        weight_decay=0.05,
        length_exponent=1.25,
    ),
}
