"""nmt-inputters beside OpenNMT-py 2.3: counting, batching, padding and peak memory.

    python tools/benchmarks/bench_nmt_inputters.py [MULTI30K_FOLDER] [--pairs N ...]

The corpus is Multi30k's training set, repeated, or without a folder a generated one of like
shape. OpenNMT-py is imported from the folder in OPENNMT_PATH, if that is set. Every job runs in a
fresh process, and is timed from after its imports.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from results import print_setting, print_table

import nmt_inputters as nmt

MAX_TOKENS = 4096
OUR_RUNS = 3


class Outcome(NamedTuple):
    seconds: float
    peak_megabytes: float
    result: Any


class Batched(NamedTuple):
    pairs: int
    tokens: int
    cells: int

    def plus(self, pairs: int, tokens: int, cells: int) -> "Batched":
        return Batched(self.pairs + pairs, self.tokens + tokens, self.cells + cells)


def our_corpus(folder: Path) -> nmt.Corpus:
    return nmt.Corpus(folder / "src", folder / "tgt")


def count(folder: Path) -> list[list[str]]:
    return [vocab.tokens for vocab in nmt.build_vocabs(our_corpus(folder)).values()]


def prepare(folder: Path) -> None:
    nmt.prepare(our_corpus(folder), nmt.load_vocabs(folder / "vocabs.json"), folder / "ids")


def batch_text(folder: Path) -> Batched:
    return consume(our_corpus(folder), folder)


def batch_ids(folder: Path) -> Batched:
    return consume(nmt.PreparedCorpus(folder / "ids"), folder)


def consume(corpus: nmt.Corpus | nmt.PreparedCorpus, folder: Path) -> Batched:
    seen = Batched(0, 0, 0)
    for batch in nmt.Loader(corpus, nmt.load_vocabs(folder / "vocabs.json"), max_tokens=MAX_TOKENS):
        assert batch.tgt is not None and batch.tgt_lengths is not None
        tokens = int(batch.src_lengths.sum() + batch.tgt_lengths.sum())
        seen = seen.plus(len(batch), tokens, batch.src.size + batch.tgt.size)
    return seen


def peer(module: str) -> Any:
    return import_module(f"onmt.inputters.{module}")


def peer_corpora(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    corpus = peer("corpus").ParallelCorpus("train", str(folder / "src"), str(folder / "tgt"))
    return {"train": corpus}, {"train": {"weight": 1}}


def peer_fields(src_counts: Any, tgt_counts: Any) -> Any:
    inputter = peer("inputter")
    counters = defaultdict(inputter.Counter, src=src_counts, tgt=tgt_counts)
    fields = inputter.get_fields("text", None, None)
    return inputter._build_fields_vocab(fields, counters, "text", False, 1, None, 1, None, 1)


def peer_count(folder: Path) -> list[list[str]]:
    corpora, about = peer_corpora(folder)
    options = Namespace(data=about, skip_empty_level="silent", dump_samples=False)
    fields = peer_fields(*peer("corpus").build_sub_vocab(corpora, {}, options, -1, 1, 0)[:2])
    return [fields[side].base_field.vocab.itos for side in ("src", "tgt")]


def peer_batch(folder: Path) -> Batched:
    stored = json.loads((folder / "peer.json").read_text(encoding="utf-8"))
    fields = peer_fields(*map(peer("inputter").Counter, stored["tokens"]))
    batches = peer("dynamic_iterator").DynamicDatasetIter(
        *peer_corpora(folder), {}, fields, True, "tokens", MAX_TOKENS, 1, bucket_size=2048
    )
    seen = Batched(0, 0, 0)
    for batch in batches:  # it never ends
        src, src_lengths = batch.src
        tokens = int(src_lengths.sum() + (batch.tgt != 1).sum())
        seen = seen.plus(batch.batch_size, tokens, src.numel() + batch.tgt.numel())
        if seen.pairs >= stored["pairs"]:
            break
    return seen


def timed(job: Callable[[Path], Any], folder: Path) -> Outcome:
    if job in (peer_count, peer_batch):
        sys.path[:0] = filter(None, [os.environ.get("OPENNMT_PATH")])
        warnings.simplefilter("ignore", FutureWarning)
        peer("dynamic_iterator")
    start = time.perf_counter()
    result = job(folder)
    return Outcome(time.perf_counter() - start, peak_megabytes(), result)


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(job: Callable[[Path], Any], folder: Path, runs: int = 1) -> Outcome:
    outcomes = []
    for _ in range(runs):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            outcomes.append(pool.apply(timed, (job, folder)))
    seconds, peaks, results = zip(*outcomes, strict=True)
    return Outcome(statistics.median(seconds), max(peaks), results[0])


def generated_sides() -> list[list[str]]:
    """29,000 pairs of about 13 words a side, with Zipf's frequencies and some umlauts."""
    rng = np.random.default_rng(0)
    lengths = rng.gamma(9, 1.45, 29_000)
    sides = []
    for types, alphabet in ((12_000, "etaoinshrdlucmfwyp"), (25_000, "enisratdhulcgmobwfkzpvüä")):
        sizes = 1 + rng.poisson(0.75 * np.log(np.arange(types) + 2))
        words = np.array(["".join(rng.choice(list(alphabet), size)) for size in sizes])
        shares = 1 / np.arange(1, types + 1) ** 1.15
        counts = np.maximum(1, np.rint(lengths + rng.normal(0, 1.5, len(lengths)))).astype(int)
        tokens = iter(rng.choice(words, counts.sum(), p=shares / shares.sum()).tolist())
        sides.append([" ".join(itertools.islice(tokens, length)) for length in counts])
    return sides


def write_corpus(sides: list[list[str]], pairs: int, folder: Path) -> None:
    for name, lines in zip(("src", "tgt"), sides, strict=True):
        with open(folder / name, "w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in itertools.islice(itertools.cycle(lines), pairs))
    vocabs = nmt.build_vocabs(our_corpus(folder))
    vocabs.save(folder / "vocabs.json")
    stored = {"pairs": pairs, "tokens": [vocab.tokens for vocab in vocabs.values()]}
    (folder / "peer.json").write_text(json.dumps(stored), encoding="utf-8")


def compare(sides: list[list[str]], pairs: int, folder: Path) -> list[list[str]]:
    write_corpus(sides, pairs, folder)
    their_count, their_batches = (measure(job, folder) for job in (peer_count, peer_batch))
    jobs = (count, batch_text, prepare, batch_ids)
    counted, from_text, prepared, from_ids = (measure(job, folder, OUR_RUNS) for job in jobs)
    if counted.result != their_count.result:
        sys.exit("the vocabularies differ from OpenNMT-py's")
    if from_text.result != from_ids.result or from_text.result.pairs != pairs:
        sys.exit("the batches do not hold every pair")
    return [
        [f"{pairs:,}", job, *figures(ours, theirs)]
        for job, ours, theirs in (
            ("Counting", counted, their_count),
            ("Batching from text", from_text, their_batches),
            ("Batching from prepared ids", from_ids, their_batches),
            ("Preparing, once", prepared, None),
        )
    ]


def figures(ours: Outcome, theirs: Outcome | None) -> list[str]:
    own = [f"{ours.seconds:.3f} s", f"{ours.peak_megabytes:.0f} MB"]
    if theirs is None:
        return ["", "", *own]
    return [f"{theirs.seconds:.2f} s", f"{theirs.seconds / ours.seconds:.1f}×", *own]


def compare_padding(sides: list[list[str]], folder: Path) -> list[list[str]]:
    write_corpus(sides, len(sides[0]), folder)
    seen = [measure(job, folder).result for job in (peer_batch, batch_text)]
    return [[f"{len(sides[0]):,}", *(f"{1 - each.tokens / each.cells:.1%}" for each in seen)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", nargs="?", type=Path, help="holds train.en.gz and train.de.gz")
    parser.add_argument("--pairs", nargs="+", type=int, default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if arguments.multi30k:
        files = [arguments.multi30k / f"train.{language}.gz" for language in ("en", "de")]
        sides = [list(nmt.read_lines(file)) for file in files]
    else:
        sides = generated_sides()
    print_setting("nmt-inputters", "numpy", "torch")
    with tempfile.TemporaryDirectory() as name:
        rows = [row for pairs in arguments.pairs for row in compare(sides, pairs, Path(name))]
        header = ["Pairs", "Job", "OpenNMT-py 2.3", "Speed-up", "nmt-inputters", "Its peak memory"]
        print_table(header, rows)
        header = ["Pairs", "Padding, OpenNMT-py 2.3", "Padding, nmt-inputters"]
        print_table(header, compare_padding(sides, Path(name)))


if __name__ == "__main__":
    main()
