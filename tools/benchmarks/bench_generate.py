"""autograph-passes: Hugging Face's `generate` as one ONNX file, beside eager `generate`.

python bench_generate.py [CASE ...]    # by default all the cases, and then the hand-written loop
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers
from results import print_setting, print_table

import autograph_passes

NEW_TOKENS = 20
CASES = {
    "t5-small": ("google-t5/t5-small", 1),
    "t5-small-beams": ("google-t5/t5-small", 4),
    "distilgpt2": ("distilbert/distilgpt2", 1),
    "SmolLM2": ("HuggingFaceTB/SmolLM2-135M-Instruct", 1),
}
SUBJECTS = ["A dog", "The old teacher", "Two young men from the village", "My sister", "Nobody"]
ENDINGS = ["runs", "reads a book in the park", "is waiting for the last train home", "said that"]


class Greedy(torch.nn.Module):
    """A loop as one would write it for eager PyTorch, over the model's own cache."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        config, cache = self.model.config, None
        encoded = self.model.get_encoder()(input_ids=input_ids)
        latest = torch.full_like(input_ids[:, :1], config.decoder_start_token_id)
        tokens, done = input_ids[:, :0], torch.zeros_like(latest, dtype=torch.bool)
        for _ in range(NEW_TOKENS):
            output = self.model(decoder_input_ids=latest, encoder_outputs=encoded, cache=cache)
            cache = output.cache
            latest = torch.where(done, config.pad_token_id, output.logits[:, -1:].argmax(-1))
            tokens, done = torch.cat([tokens, latest], 1), done | (latest == config.eos_token_id)
            if done.all():
                break
        return tokens


def load(name: str) -> Any:
    is_t5 = "t5" in name
    family = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    return family.from_pretrained(name, dtype=torch.float32).eval()


def timed(call: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """The result, and the CPU seconds, which other work on the machine changes least."""
    start = time.process_time()
    return call(*args, **kwargs), time.process_time() - start


def measure(case: str, folder: Path) -> list[str]:
    name, beams = CASES[case]
    model, tokenizer = load(name), transformers.AutoTokenizer.from_pretrained(name)
    is_t5 = model.config.is_encoder_decoder
    tokenizer.padding_side = "right" if is_t5 else "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    options = {"max_new_tokens": NEW_TOKENS, "num_beams": beams}
    options["pad_token_id"] = tokenizer.pad_token_id
    _, export = timed(autograph_passes.export_generate, model, folder / "model.onnx", **options)

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    task = "translate English to German: " * is_t5
    prompts = [f"{task}{subject} {ending}" for subject in SUBJECTS for ending in ENDINGS]
    row = [case, f"{export:.0f} s"]
    for size in (1, len(prompts)):
        ours = eager = same = 0
        for start in range(0, len(prompts), size):
            batch = tokenizer(prompts[start : start + size], padding=True, return_tensors="pt")
            inputs = {key: batch[key] for key in ("input_ids", "attention_mask")}
            arrays = {key: tensor.numpy() for key, tensor in inputs.items()}
            (actual,), seconds = timed(session.run, ["sequences"], arrays)
            expected, eager_seconds = timed(model.generate, **inputs, **options)
            ours, eager = ours + seconds, eager + eager_seconds
            same += sum(a == b for a, b in zip(actual.tolist(), expected.tolist(), strict=True))
        row += [f"{same} of {len(prompts)}", f"{eager:.1f} s", f"{eager / ours:.2f}"]
    return row


def export_hand_written_loop() -> None:
    module = autograph_passes.convert(Greedy(load(CASES["t5-small"][0]))).eval()
    example, axes = torch.ones(3, 5, dtype=torch.int64), {0: "batch", 1: "length"}
    _, seconds = timed(torch.onnx.export, module, (example,), dynamic_shapes=(axes,), verbose=False)
    print(f"Export of a hand-written greedy loop over t5-small: {seconds:.0f} CPU seconds")


def main() -> None:
    torch.set_num_threads(1)
    print_setting("autograph-passes", "torch", "transformers", "onnxruntime")
    cases = sys.argv[1:] or [*CASES, "hand-written"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(case, Path(folder)) for case in cases if case != "hand-written"]
    columns = ["same tokens", "eager", "times as fast"]
    headings = [f"batch {size}: {column}" for size in (1, 20) for column in columns]
    print_table(["Model", "export", *headings], rows)
    if "hand-written" in cases:
        export_hand_written_loop()


if __name__ == "__main__":
    main()
