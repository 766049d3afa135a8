"""Export a T5 model with its decoding loop as one ONNX file.

python export_t5.py t5.onnx [--model google-t5/t5-small] [--beams 4] [--max-new-tokens 64]
"""

import argparse
from pathlib import Path

from model_files import load_model, save_search
from t5_decoder import StepwiseT5
from t5_search import Beam, Greedy


def export(name: str, path: Path | str, beams: int, max_new_tokens: int) -> None:
    t5 = StepwiseT5(load_model(name), max_new_tokens)
    search = Greedy(t5) if beams == 1 else Beam(t5, beams)
    save_search(search, ["input_ids", "attention_mask"], path)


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
