"""The module that `export_generate` exports. Importing this imports torch."""

import sys
from typing import Any

import torch

from autograph_passes._api import convert
from autograph_passes._errors import ConversionError

_OUTPUTS = ("sequences", "sequences_scores", "scores", "logits", "beam_indices")
# Neither 0 nor 1, which the tracer would take for fixed sizes.
_BATCH, _LENGTH = 3, 5


class _Names:
    """Filled in while tracing. Export puts a module's own attributes back as they were."""

    names: tuple[str, ...] = ()


class Generate(torch.nn.Module):
    """Calls `model.generate` on tensors alone, and returns tensors alone."""

    def __init__(self, model: Any, options: dict[str, Any]) -> None:
        super().__init__()
        self.model, self._outputs = model, _Names()
        self._options = options | {"return_dict_in_generate": True}
        self._is_speech = model.main_input_name == "input_features"
        if model.main_input_name != "input_ids" and not self._is_speech:
            raise ConversionError(
                f"export_generate() has no example for `{model.main_input_name}`. Export a module "
                "of your own that calls `generate`, with convert() and torch.onnx.export."
            )

    @property
    def output_names(self) -> tuple[str, ...]:
        """The names of what the latest call returned."""
        return self._outputs.names

    def example(self) -> tuple[dict[str, torch.Tensor], tuple[dict[int, str], ...]]:
        """The inputs to trace with, and their dynamic axes."""
        config, device = self.model.config, self.model.device
        if self._is_speech:
            shape = _BATCH, config.num_mel_bins, 2 * config.max_source_positions
            features = torch.zeros(shape, dtype=self.model.dtype, device=device)
            return {"input_features": features}, ({0: "batch"},)
        ids = torch.ones(_BATCH, _LENGTH, dtype=torch.int64, device=device)
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        return inputs, ({0: "batch", 1: "length"},) * 2

    @convert
    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Generate from token ids and their mask, or from features."""
        if self._is_speech:
            # Whisper's own `generate` cuts long audio with Python lists. It ends in this one.
            generic = sys.modules["transformers.generation.utils"].GenerationMixin.generate
            found = generic(self.model, inputs[0], **self._options)
        else:
            found = self.model.generate(inputs[0], attention_mask=inputs[1], **self._options)
        self._outputs.names = tuple(name for name in _OUTPUTS if found.get(name) is not None)
        return tuple(found[name] for name in self._outputs.names)
