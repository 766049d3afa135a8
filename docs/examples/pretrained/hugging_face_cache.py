"""Export a greedy loop over an unedited Hugging Face model and its own cache objects.

python hugging_face_cache.py google-t5/t5-small t5.onnx "translate English to German: Hello."
python hugging_face_cache.py distilbert/distilgpt2 gpt2.onnx "The capital of France is"
"""

import argparse
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers
from model_files import load_model, save_search


class Greedy(torch.nn.Module):
    """The loop as one would write it for eager PyTorch. It returns the new tokens."""

    def __init__(self, model: Any, max_new_tokens: int) -> None:
        super().__init__()
        self.model = model
        self.max_new_tokens = max_new_tokens

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        config = self.model.config
        if config.is_encoder_decoder:
            fixed = {"encoder_outputs": self.model.get_encoder()(input_ids=input_ids)}
            argument, pad = "decoder_input_ids", config.pad_token_id
            latest = torch.full_like(input_ids[:, :1], config.decoder_start_token_id)
        else:
            fixed, argument, pad, latest = {}, "input_ids", config.eos_token_id, input_ids

        cache = None
        tokens = input_ids[:, :0]
        done = torch.zeros(len(input_ids), 1, dtype=torch.bool)
        for _ in range(self.max_new_tokens):
            output = self.model(
                **{argument: latest}, **fixed, past_key_values=cache, use_cache=True
            )
            cache = output.past_key_values
            latest = torch.where(done, pad, output.logits[:, -1:].argmax(-1))
            tokens = torch.cat([tokens, latest], 1)
            done = done | (latest == config.eos_token_id)
            if done.all():
                break
        return tokens


def export(model: Any, path: Path, max_new_tokens: int) -> None:
    """Write one file that takes any batch of prompts of one length, without padding."""
    save_search(Greedy(model, max_new_tokens), ["input_ids"], path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("path", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--max-new-tokens", type=int, default=32)
    options = parser.parse_args()

    export(load_model(options.model), options.path, options.max_new_tokens)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    input_ids = tokenizer(options.prompt, return_tensors="np").input_ids
    (tokens,) = onnxruntime.InferenceSession(options.path).run(None, {"input_ids": input_ids})
    print(tokenizer.decode(tokens[0], skip_special_tokens=True))


if __name__ == "__main__":
    main()
