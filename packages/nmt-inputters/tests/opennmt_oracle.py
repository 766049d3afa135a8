"""Drives real OpenNMT-py 2.3: cases as JSON on stdin, what it makes of them on stdout."""

import json
import pickle
import sys
from argparse import Namespace
from collections import Counter, defaultdict

import onmt
import torch
from onmt.inputters import corpus, inputter
from onmt.inputters.dynamic_iterator import DynamicDatasetIter
from torchtext.data import Field
from torchtext.vocab import Vocab


def corpora_of(case):
    corpora, about = {}, {}
    for name, files in enumerate(case["corpora"]):
        corpora[name] = corpus.ParallelCorpus(
            name,
            files["src"],
            files.get("tgt", files["src"]),
            files.get("align"),
            files.get("src_features"),
        )
        about[name] = {"weight": files.get("weight", 1)}
    return corpora, about


def build_fields(case):
    files, options, loader = case["corpora"][0], case["vocab"], case["loader"]
    language_model = "tgt" not in files
    fields = inputter.get_fields(
        "text",
        files.get("src_features"),
        None,
        pad=options.get("pad_token", "<blank>"),
        bos=options.get("bos_token", "<s>"),
        eos=options.get("eos_token", "</s>"),
        dynamic_dict=loader.get("copy_attention", False),
        with_align="align" in files,
        src_truncate=loader.get("src_truncate"),
        tgt_truncate=loader.get("tgt_truncate"),
        data_task="lm" if language_model else "seq2seq",
    )
    corpora, about = corpora_of(case)
    settings = Namespace(data=about, skip_empty_level="silent", dump_samples=False)
    src, tgt, features = corpus.build_sub_vocab(corpora, {}, settings, -1, 1, 0)
    counters = defaultdict(Counter, src=src, tgt=tgt, **features)
    for side in ("src", "tgt"):
        if path := options.get(f"{side}_vocab"):
            counters[side].clear()
            inputter._load_vocab(path, side, counters, options.get(f"{side}_min_count", 1))
    return inputter._build_fields_vocab(
        fields,
        counters,
        "text",
        options.get("share", language_model),
        options.get("size_multiple", 1),
        options.get("src_size"),
        options.get("src_min_count", 1),
        options.get("tgt_size"),
        options.get("tgt_min_count", 1),
        options.get("src_specials"),
        options.get("tgt_specials"),
    )


def as_lists(batch):
    """Batch-first, and with the rows in file order."""
    order = batch.indices.argsort()
    src, src_lengths = batch.src
    lists = {
        "indices": batch.indices[order],
        "src": src[:, order, 0].T,
        "src_lengths": src_lengths[order],
        "tgt": batch.tgt[:, order, 0].T,
        "src_features": src[:, order, 1:].permute(2, 1, 0),
    }
    if hasattr(batch, "src_map"):
        lists["src_map"] = batch.src_map[:, order].transpose(0, 1)
        lists["alignment"] = batch.alignment[:, order].T
    lists = {name: tensor.tolist() for name, tensor in lists.items()}
    if hasattr(batch, "src_map"):
        lists["src_ex_vocab"] = [batch.src_ex_vocab[row].itos for row in order]
    if hasattr(batch, "align"):
        links = [[order.tolist().index(row), *link] for row, *link in batch.align.tolist()]
        lists["align"] = sorted(links, key=lambda link: link[0])
    return lists


def compare(case):
    fields = build_fields(case)
    size = case["loader"]["batch_size"]
    batches = DynamicDatasetIter(
        *corpora_of(case),
        {},
        fields,
        False,
        "sents",
        size,
        1,
        bucket_size=size,
        skip_empty_level="silent",
    )
    vocabs = {name: field.vocab.itos for side in ("src", "tgt") for name, field in fields[side]}
    return {"vocabs": vocabs, "batches": list(map(as_lists, batches))}


def mix(case):
    batches = DynamicDatasetIter(*corpora_of(case), {}, build_fields(case), True, "sents", 1, 1)
    batches._init_datasets()
    items = zip(range(case["lines"]), batches.mixer, strict=False)
    return [[name, example["indices"]] for _, (example, _, name) in items]


def write_files(case):
    """Each kind of old file in each container, and the tokens that it holds."""
    fields = build_fields(case)
    vocabs = {name: field.vocab for side in ("src", "tgt") for name, field in fields[side]}
    vocabs["src"].stoi["looked up, never counted"]
    fields["corpus_id"] = Field(sequential=False)
    fields["corpus_id"].build_vocab(["train"])
    lone = Field(init_token="<go>", eos_token="<stop>")
    lone.build_vocab([["b", "a", "b"]])
    last = Vocab(Counter("abb"), specials_first=False)
    itos = {name: vocab.itos for name, vocab in vocabs.items()}
    checkpoint = {
        "model": torch.nn.Linear(2, 2).state_dict(),
        "vocab": fields,
        "opt": Namespace(data=["a", "b"]),
        "optim": {"step": torch.ones(1)},
    }
    kinds = {
        "fields": (fields, itos),
        "checkpoint": (checkpoint, itos),
        "pairs": (list(vocabs.items()), itos),
        "field": (lone, {"vocab": lone.vocab.itos}),
        "unk_last": (last, {"vocab": last.itos}),
    }
    for kind, (stored, _) in kinds.items():
        torch.save(stored, f"{case['folder']}/{kind}.zip")
        torch.save(stored, f"{case['folder']}/{kind}.legacy", _use_new_zipfile_serialization=False)
        for protocol in (0, 5):
            with open(f"{case['folder']}/{kind}.pickle{protocol}", "wb") as file:
                pickle.dump(stored, file, protocol)
    return {kind: tokens for kind, (_, tokens) in kinds.items()}


assert onmt.__version__ == "2.3.0"
JOBS = {"compare": compare, "mix": mix, "write_files": write_files}
json.dump(
    {name: JOBS[case["job"]](case) for name, case in json.load(sys.stdin).items()}, sys.stdout
)
