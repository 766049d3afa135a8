"""What tells one encoder-decoder Transformer from another, and how its search behaves."""

from dataclasses import dataclass
from typing import Literal

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


@dataclass(frozen=True, kw_only=True)
class StackShape:
    """The encoder's or the decoder's own sizes."""

    vocab_size: int
    layers: int
    heads: int
    head_width: int
    hidden: int


@dataclass(frozen=True, kw_only=True)
class Architecture:
    width: int
    encoder: StackShape
    decoder: StackShape
    # The longest source and the longest target, in tokens.
    max_positions: int
    # A table that is added to the embeddings, or T5's bias on attention by distance.
    positions: Literal["fixed", "learned", "relative"] = "fixed"
    distance_buckets: int = 0
    max_distance: int = 0
    activation: Activation = "relu"
    gated: bool = False
    norm: Literal["layer", "rms"] = "layer"
    norm_eps: float = 1e-5
    # Normalise before each block and at the stack's end, or else after each block.
    pre_norm: bool = True
    embedding_norm: bool = False
    bias: bool = False
    output_bias: bool = False
    scale_attention: bool = True
    embedding_scale: float = 1.0
    output_scale: float = 1.0
    share_embeddings: bool = True
    tie_output: bool = True
    # Source tokens on each side that are mixed into a position before the encoder.
    neighbours: int = 0


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The generation settings. Each has the meaning of its like in transformers."""

    start_id: int
    end_ids: tuple[int, ...]
    pad_id: int
    beams: int = 1
    # In new tokens. With 0, a sentence's limit is `length_ratio` times its own length, plus 10.
    max_length: int = 0
    length_ratio: int = 3
    min_length: int = 0
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    forced_first_id: int | None = None
    forced_end_id: int | None = None
    # Sequences of ids that are never written.
    banned: tuple[tuple[int, ...], ...] = ()
    banned_first: tuple[int, ...] = ()
    no_repeat_ngram_size: int = 0
    repetition_penalty: float = 1.0
    # Make the probabilities sum to 1 again once tokens have been ruled out.
    renormalize: bool = False
