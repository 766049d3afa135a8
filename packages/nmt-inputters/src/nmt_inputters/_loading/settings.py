"""The options that decide which batches there are, and in what order."""

from dataclasses import dataclass

from .._errors import OptionError
from .._messages import option
from .._options import optional_whole_number, positive_number, whole_number

DEFAULT_MAX_TOKENS = 4096
DEFAULT_WINDOW = 1 << 15
MAX_WINDOW = 1 << 22


@dataclass(kw_only=True)
class Settings:
    """A state holds these, and is refused by a loader that has others."""

    max_tokens: int | None
    batch_size: int | None
    shuffle: bool
    seed: int
    window: int | None
    temperature: float | None
    source_only: bool
    copy_attention: bool
    src_truncate: int | None
    tgt_truncate: int | None
    src_min_length: int | None
    src_max_length: int | None
    tgt_min_length: int | None
    tgt_max_length: int | None

    def __post_init__(self) -> None:
        for name in ("max_tokens", "batch_size", "src_truncate", "tgt_truncate"):
            setattr(self, name, optional_whole_number(name, getattr(self, name), 1))
        if self.max_tokens is None and self.batch_size is None:
            self.max_tokens = DEFAULT_MAX_TOKENS
        self.seed = whole_number("seed", self.seed, 0)
        if self.window is not None:
            self.window = whole_number("window", self.window, 1, MAX_WINDOW)
        if self.temperature is not None:
            self.temperature = positive_number("temperature", self.temperature)
        for side in ("src", "tgt"):
            low, high = f"{side}_min_length", f"{side}_max_length"
            setattr(self, low, optional_whole_number(low, getattr(self, low), 0))
            setattr(self, high, optional_whole_number(high, getattr(self, high), 1))
            least, most = self.length_range(side)
            if least and most and least > most:
                raise OptionError(
                    f"{option(low, least)} is above {option(high, most)}, so no line could pass"
                )

    def length_range(self, side: str) -> tuple[int | None, int | None]:
        return getattr(self, f"{side}_min_length"), getattr(self, f"{side}_max_length")
