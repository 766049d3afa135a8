"""The settings of a model and of its training, and their defaults for each kind of job."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Count = Annotated[int, Field(ge=1, le=2**31)]
Layers = Annotated[int, Field(ge=1, le=128)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Unit = Literal["letters", "subwords"]
Size = Literal["small", "base", "big"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Shape(Settings):
    """The table `[model]`: a model that is trained from nothing."""

    width: Annotated[int, Field(ge=2, le=2**14, multiple_of=2)]
    hidden: Annotated[int, Field(ge=1, le=2**16)]
    heads: Count
    encoder_layers: Layers
    decoder_layers: Layers
    neighbours: Annotated[int, Field(ge=0, le=8)] = 1
    subwords: Annotated[int, Field(ge=1, le=1_000_000)] = 5000

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        return self


class Recipe(Settings):
    """The table `[training]`."""

    batch_tokens: Annotated[int, Field(ge=16, le=2**24)]
    # Pairs sorted together. With many short ones, a batch would hold a single target length.
    window: Count = 32768
    max_tokens: Annotated[int, Field(ge=4, le=4096)] = 200
    dropout: Fraction = 0.1
    label_smoothing: Fraction = 0.1
    learning_rate: Positive
    # Muon's rate for the layers' matrices. With 0, AdamW trains them too.
    matrix_rate: NotNegative = 0.0
    weight_decay: NotNegative = 0.01
    warm_up: Annotated[float, Field(gt=0, lt=1)] = 0.05
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    # Held-out text is scored this many times, or more often in a very long run.
    validations: Count = 10
    validation_lines: Count = 1000


class Search(Settings):
    """The table `[search]`. What it leaves out stays as the model has it."""

    beams: Annotated[int, Field(ge=1, le=256)] | None = None
    length_penalty: float | None = None
    max_length: Count | None = None
    no_repeat_ngram_size: Annotated[int, Field(ge=0, le=32)] | None = None
    repetition_penalty: Positive | None = None


class Limits(Settings):
    """When training ends: at the first of those that are set."""

    steps: Count | None = None
    minutes: Positive | None = None
    # Scores of held-out text in a row that are no better than the best.
    patience: Count | None = None


Defaults = dict[str, Any]

# `letters` was tuned on CMUdict's validation words, and `small` on Multi30k's `val`.
SHAPES: dict[str, Defaults] = {
    "letters": {
        "width": 96,
        "hidden": 256,
        "heads": 4,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "neighbours": 2,
    },
    "small": {"width": 128, "hidden": 384, "heads": 4, "encoder_layers": 3, "decoder_layers": 2},
    "base": {
        "width": 512,
        "hidden": 2048,
        "heads": 8,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "subwords": 32000,
    },
    "big": {
        "width": 1024,
        "hidden": 4096,
        "heads": 16,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "subwords": 32000,
    },
}
RECIPES: dict[str, Defaults] = {
    "letters": {
        "batch_tokens": 1024,
        "window": 2048,
        "dropout": 0.0,
        "label_smoothing": 0.05,
        "learning_rate": 0.006,
        "matrix_rate": 0.016,
        "validations": 5,
    },
    "small": {
        "batch_tokens": 2048,
        "dropout": 0.2,
        "learning_rate": 0.006,
        "matrix_rate": 0.012,
        "weight_decay": 0.05,
    },
    "base": {
        "batch_tokens": 16384,
        "learning_rate": 0.001,
        "matrix_rate": 0.003,
        "weight_decay": 0.05,
    },
    "big": {
        "batch_tokens": 16384,
        "learning_rate": 0.0005,
        "matrix_rate": 0.002,
        "weight_decay": 0.05,
    },
}
STEPS = {"letters": 2300, "small": 5000, "base": 50_000, "big": 100_000}
FINE_TUNING_STEPS = 1000
FINE_TUNING: Defaults = {
    "batch_tokens": 512,
    "learning_rate": 5e-5,
    "validations": 4,
    "validation_lines": 100,
}
# T5's weights are far larger than other models', and so are the steps that suit it.
T5_FINE_TUNING = FINE_TUNING | {"learning_rate": 5e-4}
# An earlier run goes on at a part of its rates, since the full ones would undo its annealing.
GOING_ON = 0.3
