"""Export a T5 model with its decoding loop as one ONNX file.

python export_t5.py t5.onnx [--model google-t5/t5-small] [--beams 4] [--max-new-tokens 64]
"""

import argparse
from pathlib import Path

import torch
from t5_decoder import StepwiseT5
from t5_search import Beam, Greedy
from transformers import T5ForConditionalGeneration

import autograph_passes
import onnx_io


def export(name: str, path: Path | str, beams: int, max_new_tokens: int) -> None:
    """The file takes `input_ids` and `attention_mask`, and gives `tokens`."""
    # With its default attention, T5's encoder does not pass torch's ONNX exporter.
    model = T5ForConditionalGeneration.from_pretrained(name, attn_implementation="eager")
    t5 = StepwiseT5(model, max_new_tokens)
    search = Greedy(t5) if beams == 1 else Beam(t5, beams)
    input_ids = torch.ones(3, 7, dtype=torch.int64)
    axes = {0: "batch", 1: "source_length"}
    program = torch.onnx.export(
        autograph_passes.convert(search.eval()),
        (input_ids, torch.ones_like(input_ids)),
        dynamic_shapes=(axes, axes),
        output_names=["tokens"],
        dynamo=True,
        verbose=False,
    )
    onnx_io.save(program.model_proto, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--beams", type=int, default=1)
    parser.add_argument("--max-new-tokens", type=int, default=64)
    arguments = parser.parse_args()
    export(arguments.model, arguments.path, arguments.beams, arguments.max_new_tokens)


if __name__ == "__main__":
    main()
