"""Random Hugging Face models of each family, saved with real tokenizer files."""

import io
import json
from pathlib import Path

import sentencepiece
import torch
import transformers

SENTENCES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
SIZES = {
    "d_model": 32,
    "encoder_layers": 2,
    "decoder_layers": 2,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 40,
    "max_position_embeddings": 128,
    "init_std": 0.35,
}
# The options that `translator export` needs for each.
TASKS = {
    "marian": {},
    "marian-separate": {},
    "m2m100": {"src_lang": "en", "tgt_lang": "de"},
    "nllb": {"src_lang": "en", "tgt_lang": "de"},
    "mbart": {"src_lang": "en", "tgt_lang": "de"},
    "mbart50": {"src_lang": "en", "tgt_lang": "de"},
    "t5": {"prefix": "translate English to German: "},
    "t5-gated": {"prefix": "translate English to German: "},
}


def train_pieces(path, kind="unigram", lines=SENTENCES, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, "translate English to German:"]),
        model_writer=model,
        model_type=kind,
        vocab_size=150,
        character_coverage=1.0,
        hard_vocab_limit=False,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = [i for i in range(len(processor)) if processor.id_to_piece(i)[0] != "<"]
    return [processor.id_to_piece(i) for i in ids]


def write_vocab(path, *pieces):
    path.write_text(json.dumps({piece: i for i, piece in enumerate(dict.fromkeys(pieces))}))
    return str(path)


def marian(folder, separate=False):
    source = train_pieces(folder / "source.spm")
    target = train_pieces(folder / "target.spm", lines=[line[::-1] for line in SENTENCES])
    files = {"source_spm": str(folder / "source.spm"), "target_spm": str(folder / "target.spm")}
    if separate:
        files["vocab"] = write_vocab(folder / "vocab.json", "</s>", "<unk>", "<pad>", *source)
        pieces = ["</s>", "<unk>", "<pad>", *target[:-3]]
        files["target_vocab_file"] = write_vocab(folder / "target_vocab.json", *pieces)
    else:
        pieces = ["</s>", "<unk>", *source, *target, "<pad>"]
        files["vocab"] = write_vocab(folder / "vocab.json", *pieces)
    tokenizer = transformers.MarianTokenizer(**files, separate_vocabs=separate)
    pad = tokenizer.pad_token_id
    config = transformers.MarianConfig(
        **SIZES,
        vocab_size=len(tokenizer.encoder),
        decoder_vocab_size=len(set(pieces)),
        share_encoder_decoder_embeddings=not separate,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=pad,
        decoder_start_token_id=pad,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    model.generation_config.update(bad_words_ids=[[pad]], renormalize_logits=True, num_beams=4)
    return model, tokenizer


def m2m100(folder):
    pieces = train_pieces(folder / "sentencepiece.bpe.model", "bpe")
    vocab = write_vocab(folder / "vocab.json", "<s>", "<pad>", "</s>", "<unk>", *pieces[::-1])
    tokenizer = transformers.M2M100Tokenizer(vocab, str(folder / "sentencepiece.bpe.model"))
    config = transformers.M2M100Config(**SIZES, vocab_size=len(pieces) + 4 + 108)
    model = transformers.M2M100ForConditionalGeneration(config)
    model.generation_config.update(early_stopping=True, num_beams=5)
    return model, tokenizer


def nllb(folder):
    train_pieces(folder / "sentencepiece.bpe.model", "bpe")
    languages = ["deu_Latn", "eng_Latn", "zho_Hans", "zho_Hant"]
    tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=languages)
    config = transformers.M2M100Config(**SIZES, vocab_size=len(tokenizer) + 2)
    return transformers.M2M100ForConditionalGeneration(config), tokenizer


def mbart(folder, fifty=False):
    train_pieces(folder / "sentencepiece.bpe.model")
    kind = transformers.MBart50Tokenizer if fifty else transformers.MBartTokenizer
    tokenizer = kind.from_pretrained(folder)
    config = transformers.MBartConfig(
        **SIZES,
        vocab_size=len(tokenizer),
        scale_embedding=True,
        decoder_start_token_id=2 if fifty else None,
    )
    return transformers.MBartForConditionalGeneration(config), tokenizer


def t5(folder, gated=False):
    train_pieces(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=4)
    config = transformers.T5Config(
        # The exporter stores a second, transposed copy of any matrix under 8,192 numbers.
        vocab_size=len(tokenizer) + 3 if gated else 288,
        d_model=32,
        d_kv=12,
        d_ff=48,
        num_layers=2,
        num_heads=3,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=12,
        feed_forward_proj="gated-gelu" if gated else "relu",
        tie_word_embeddings=not gated,
        decoder_start_token_id=0,
        initializer_factor=2.0,
    )
    return transformers.T5ForConditionalGeneration(config), tokenizer


MAKERS = {
    "marian": marian,
    "marian-separate": lambda folder: marian(folder, separate=True),
    "m2m100": m2m100,
    "nllb": nllb,
    "mbart": mbart,
    "mbart50": lambda folder: mbart(folder, fifty=True),
    "t5": t5,
    "t5-gated": lambda folder: t5(folder, gated=True),
}


@torch.no_grad()
def save_tiny_model(family, folder, **generation):
    torch.manual_seed(0)
    (parts := folder / "parts").mkdir(parents=True)
    model, tokenizer = MAKERS[family](parts)
    for name, parameter in model.named_parameters():
        if "bias" in name or "norm" in name:
            parameter += 0.2 * torch.randn_like(parameter)
    # So that sentences end at many different steps.
    model.lm_head.weight[tokenizer.eos_token_id] *= 2.5
    model.generation_config.update(**{"max_length": 20, **generation})
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def generate(family, folder, lines, **options):
    """What transformers' documentation tells a user of that family to do."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    if family == "m2m100":
        tokenizer.src_lang, options["forced_bos_token_id"] = "en", tokenizer.get_lang_id("de")
    elif family == "nllb":
        tokenizer.src_lang = "eng_Latn"
        options["forced_bos_token_id"] = tokenizer.convert_tokens_to_ids("deu_Latn")
    elif family.startswith("mbart"):
        tokenizer.src_lang = "en_XX"
        name = "forced_bos_token_id" if family == "mbart50" else "decoder_start_token_id"
        options[name] = tokenizer.convert_tokens_to_ids("de_DE")
    prefix = TASKS.get(family, {}).get("prefix", "")
    inputs = tokenizer([prefix + line for line in lines], padding=True, return_tensors="pt")
    output = model.generate(**inputs, **options, return_dict_in_generate=True, output_scores=True)
    rows = output.sequences.tolist()
    if family == "m2m100":
        # Its tokenizer spells the ids that no token has as <unk>, and keeps language tokens.
        rows = [[i for i in row if i < len(tokenizer.encoder)] for row in rows]
    texts = tokenizer.batch_decode(rows, skip_special_tokens=True)
    return [text.strip() for text in texts], getattr(output, "sequences_scores", None)
