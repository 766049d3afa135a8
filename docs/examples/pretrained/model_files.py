"""From a Hugging Face name to a model, and from a search over it to one ONNX file."""

from pathlib import Path
from typing import Any

import torch
import transformers

import autograph_passes
import onnx_io


def load_model(name: str) -> Any:
    if transformers.AutoConfig.from_pretrained(name).is_encoder_decoder:
        # torch cannot decompose T5's fused attention for ONNX, with or without a loop.
        family = transformers.AutoModelForSeq2SeqLM
        return family.from_pretrained(name, attn_implementation="eager")
    return transformers.AutoModelForCausalLM.from_pretrained(name)


def save_search(search: torch.nn.Module, inputs: list[str], path: Path | str) -> None:
    """The file takes these int64 inputs, of any batch size and length, and gives `tokens`."""
    program = torch.onnx.export(
        autograph_passes.convert(search.eval()),
        tuple(torch.ones(3, 7, dtype=torch.int64) for _ in inputs),
        dynamic_shapes=tuple({0: "batch", 1: "source_length"} for _ in inputs),
        input_names=inputs,
        output_names=["tokens"],
        dynamo=True,
        verbose=False,
    )
    onnx_io.save(program.model_proto, path)
