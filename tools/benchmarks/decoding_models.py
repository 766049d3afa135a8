"""The models of bench_decoding.py, and each engine as a function from text to text.

Libraries are imported on use, so that a new process pays only for the engine that it times.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

T5, PREFIX = "google-t5/t5-small", "translate English to German: "
OPUS_VOCABULARY = 58_101
# Random weights never choose to end, so every engine writes this many tokens.
MAX_TOKENS = {"t5": 64, "marian": 16}


class Files(NamedTuple):
    folder: Path

    @property
    def pretrained(self) -> Path:
        return self.folder / "pretrained"

    @property
    def config(self) -> dict:
        return json.loads((self.pretrained / "config.json").read_bytes())

    @property
    def prefix(self) -> str:
        return PREFIX if self.config["model_type"] == "t5" else ""

    @property
    def max_tokens(self) -> int:
        return MAX_TOKENS[self.config["model_type"]]

    def onnx(self, precision: str) -> Path:
        return self.folder / f"{precision}.onnx"


def save_t5(folder: Path, multi30k: Path) -> None:
    import transformers

    transformers.AutoModelForSeq2SeqLM.from_pretrained(T5).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(T5).save_pretrained(folder)


def save_opus_size(folder: Path, multi30k: Path) -> None:
    """Random weights in the shape of opus-mt-en-de, with subwords learnt from Multi30k."""
    import sentencepiece
    import torch
    import transformers

    from nmt_inputters import read_lines

    folder.mkdir(parents=True, exist_ok=True)
    spm, vocab = str(folder / "pieces.model"), folder / "pieces.json"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(read_lines(next(multi30k.glob("train.en*")))),
        model_prefix=folder / "pieces",
        vocab_size=4000,
        minloglevel=2,
    )
    learnt = sentencepiece.SentencePieceProcessor(spm).id_to_piece(list(range(3, 4000)))
    filler = [f"▁word{number}" for number in range(OPUS_VOCABULARY - len(learnt) - 3)]
    pieces, pad = ["</s>", "<unk>", *learnt, *filler, "<pad>"], OPUS_VOCABULARY - 1
    vocab.write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    transformers.MarianTokenizer(spm, spm, str(vocab)).save_pretrained(folder)
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        **{f"{stack}_{name}": n for stack in ("encoder", "decoder") for name, n in sizes.items()},
        d_model=512,
        vocab_size=OPUS_VOCABULARY,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)
    model.generation_config.update(bad_words_ids=[[pad]], renormalize_logits=True)
    model.save_pretrained(folder)


MAKERS = {"t5-small": save_t5, "opus-size": save_opus_size}


def prepare(name: str, folder: Path, multi30k: Path) -> Files:
    from ctranslate2.converters import TransformersConverter

    files = Files(folder)
    if not (files.pretrained / "config.json").exists():
        MAKERS[name](files.pretrained, multi30k)
    for precision in ("float32", "int8"):
        if not (folder / precision).exists():
            converter = TransformersConverter(str(files.pretrained))
            converter.convert(str(folder / precision), quantization=precision)
        if not files.onnx(precision).exists():
            options = ["--prefix", files.prefix] * bool(files.prefix)
            options += ["--int8"] * (precision == "int8")
            command = ["-m", "translator", "export", files.pretrained, *options]
            out = ["--out", files.onnx(precision)]
            subprocess.run([sys.executable, *command, *out], check=True, stdout=sys.stderr)
    return files


def ours(files: Files, precision: str, threads: int):
    from translator import Translator

    translator, limit = Translator(files.onnx(precision), threads), files.max_tokens
    return lambda lines, beams, batch: translator.translate(
        lines, beams=beams, batch_size=batch, max_length=limit
    )


def piece_functions(files: Files):
    """From a line to its pieces and back, by the lightest library that reads the tokenizer."""
    if files.prefix:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(files.pretrained / "tokenizer.json"))
        return lambda line: tokenizer.encode(PREFIX + line).tokens, tokenizer.decoder.decode
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(str(files.pretrained / "source.spm"))
    return lambda line: [*processor.encode(line, out_type=str), "</s>"], processor.decode_pieces


def ctranslate2(files: Files, precision: str, threads: int):
    # Its converters import torch and transformers where they can, which a deployment would lack.
    hidden = [name for name in ("torch", "transformers") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))
    from ctranslate2 import Translator

    for name in hidden:
        del sys.modules[name]
    peer = Translator(str(files.folder / precision), compute_type=precision, intra_threads=threads)
    (encode, decode), limit = piece_functions(files), files.max_tokens

    def translate(lines: list[str], beams: int, batch: int) -> list[str]:
        results = peer.translate_batch(
            list(map(encode, lines)),
            beam_size=beams,
            max_batch_size=batch,
            max_decoding_length=limit,
        )
        return [decode(result.hypotheses[0]) for result in results]

    return translate


def generate(files: Files, threads: int):
    import torch
    import transformers

    torch.set_num_threads(threads)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(files.pretrained)
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.pretrained)

    def translate(lines: list[str], beams: int, batch: int) -> list[str]:
        prompts, texts = sorted((files.prefix + line for line in lines), key=len), []
        for start in range(0, len(prompts), batch):
            inputs = tokenizer(prompts[start : start + batch], padding=True, return_tensors="pt")
            ids = model.generate(**inputs, num_beams=beams, max_new_tokens=files.max_tokens)
            texts += tokenizer.batch_decode(ids, skip_special_tokens=True)
        return texts

    return translate
