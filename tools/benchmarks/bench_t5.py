"""t5-small as one ONNX file, beside `generate` and CTranslate2 in float32, on equal threads."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import onnxruntime
import torch
import transformers
from results import print_setting, print_table

EXAMPLE = Path(__file__).resolve().parents[2] / "docs" / "examples" / "pretrained"
sys.path.insert(0, str(EXAMPLE))

from export_t5 import export  # noqa: E402

NAME = "google-t5/t5-small"
MAX_NEW_TOKENS = 64
# From prompts to each one's new tokens, with or without the special ones.
Engine = Callable[[list[str]], list[list[int]]]


def make_engines(folder: Path, beams: int, threads: int) -> dict[str, Engine]:
    model = transformers.T5ForConditionalGeneration.from_pretrained(NAME)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    export(NAME, folder / "t5.onnx", beams, MAX_NEW_TOKENS)
    torch.set_num_threads(threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "t5.onnx", options)
    peer = ctranslate2.Translator(
        str(folder / "ct2"), compute_type="float32", intra_threads=threads
    )

    def one_file(prompts: list[str]) -> list[list[int]]:
        inputs = tokenizer(prompts, padding=True, return_tensors="np")
        return session.run(None, dict(inputs))[0].tolist()

    def generate(prompts: list[str]) -> list[list[int]]:
        inputs = tokenizer(prompts, padding=True, return_tensors="pt")
        return model.generate(**inputs, num_beams=beams, max_new_tokens=MAX_NEW_TOKENS).tolist()

    def ct2(prompts: list[str]) -> list[list[int]]:
        pieces = [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(prompts).input_ids]
        results = peer.translate_batch(pieces, beam_size=beams, max_decoding_length=MAX_NEW_TOKENS)
        return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]

    return {"ONNX file": one_file, "generate": generate, "CTranslate2": ct2}


def compare(engines: dict[str, Engine], batches: list[list[str]], rounds: int) -> list[str]:
    """The engines take turns on each batch, and each one's best time for it counts."""
    seconds = dict.fromkeys(engines, 0.0)
    outputs: dict[str, list[list[int]]] = {name: [] for name in engines}
    for engine in engines.values():
        engine(batches[0][:1])
    for batch in batches:
        for name, engine in engines.items():
            times = []
            for _ in range(rounds):
                start = time.perf_counter()
                rows = engine(batch)
                times.append(time.perf_counter() - start)
            seconds[name] += min(times)
            # T5's ids 0 and 1 are padding and the end mark.
            outputs[name] += [[token for token in row if token > 1] for row in rows]
    ours, count = seconds["ONNX file"], len(outputs["generate"])
    same = sum(a == b for a, b in zip(outputs["ONNX file"], outputs["generate"], strict=True))
    times = [f"{1000 * total / count:.0f} ms" for total in seconds.values()]
    ratios = [f"{seconds[name] / ours:.2f}" for name in ("generate", "CTranslate2")]
    return [*times, *ratios, f"{same} of {count}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    arguments = parser.parse_args()
    lines = (EXAMPLE / "sentences.txt").read_text().splitlines()
    prompts = [f"translate English to German: {line}" for line in lines]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(NAME).convert(f"{folder}/ct2")
        for beams in arguments.beams:
            engines = make_engines(Path(folder), beams, arguments.threads)
            for batches in ([[prompt] for prompt in prompts], [prompts[:16]]):
                rows.append([beams, len(batches[0]), *compare(engines, batches, arguments.rounds)])
    print_setting("torch", "onnxruntime", "transformers", "ctranslate2")
    header = ["Beams", "Batch", "ONNX file", "`generate`", "CTranslate2"]
    print_table([*header, "× `generate`", "× CTranslate2", "Tokens of `generate`"], rows)


if __name__ == "__main__":
    main()
