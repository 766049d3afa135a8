"""nmt-inputters beside OpenNMT-py 2.3 and SentencePiece, on many ranks, and on each file format.

    python tools/benchmarks/bench_nmt_inputters.py [MULTI30K_FOLDER] [--pairs N ...] [--only PART]

The corpus is Multi30k's training set, repeated, or without a folder a generated one of like
shape. OpenNMT-py is imported from the folder in OPENNMT_PATH, if that is set. Every job runs in a
fresh process, and its CPU time is taken from after its imports.
"""

import argparse
import csv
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
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np
from results import print_setting, print_table

import nmt_inputters as nmt

MAX_TOKENS = 4096
OUR_RUNS = 3
SUBWORDS = 8000
RANKS = 8
PARTS = ("opennmt", "subwords", "ranks", "formats")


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
    return consume(our_corpus(folder), folder / "vocabs.json")


def batch_ids(folder: Path, world_size: int = 1) -> Batched:
    return consume(nmt.PreparedCorpus(folder / "ids"), folder / "vocabs.json", world_size)


def batch_records(suffix: str, folder: Path) -> Batched:
    corpus = nmt.Corpus.from_file(folder / f"train.{suffix}", src="en", tgt="de")
    return consume(corpus, folder / "vocabs.json")


def batch_subwords(kind: str, folder: Path) -> Batched:
    subwords = nmt.SentencePiece(folder / f"{kind}.model")
    corpus = nmt.Corpus(folder / "src", folder / "tgt", transforms=[subwords])
    return consume(corpus, folder / f"{kind}.json")


def peer_subwords(kind: str, folder: Path) -> Outcome:
    """Only the library's calls are timed: the lines are in memory, and the ids are not batched."""
    model = import_module("sentencepiece").SentencePieceProcessor(str(folder / f"{kind}.model"))
    lines = itertools.chain(nmt.read_lines(folder / "src"), nmt.read_lines(folder / "tgt"))
    seconds, pieces = 0.0, 0
    while some := list(itertools.islice(lines, 4096)):
        start = time.process_time()
        ids = model.encode(some, num_threads=1)
        seconds += time.process_time() - start
        pieces += sum(map(len, ids))
    return Outcome(seconds, 0, pieces)


def consume(corpus: nmt.Corpus | nmt.PreparedCorpus, vocabs: Path, world_size: int = 1) -> Batched:
    seen = Batched(0, 0, 0)
    loader = nmt.Loader(
        corpus, nmt.load_vocabs(vocabs), max_tokens=MAX_TOKENS, world_size=world_size
    )
    for batch in loader:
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
    if getattr(job, "func", None) is batch_subwords:
        import_module("sentencepiece.sentencepiece_model_pb2")
    start = time.process_time()
    result = job(folder)
    if isinstance(result, Outcome):
        return result
    return Outcome(time.process_time() - start, peak_megabytes(), result)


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


def measure_in_turns(jobs: list[Callable[[Path], Any]], folder: Path) -> list[Outcome]:
    """Each job's median run. They take turns, so that a busy spell slows them alike."""
    rounds = [[measure(job, folder) for job in jobs] for _ in range(OUR_RUNS)]
    return [sorted(runs)[OUR_RUNS // 2] for runs in zip(*rounds, strict=True)]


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


def compare_subwords(sides: list[list[str]], pairs: int, folder: Path) -> list[list[str]]:
    write_corpus(sides, pairs, folder)
    rows = []
    for kind in ("bpe", "unigram"):
        if not (folder / f"{kind}.model").exists():
            import_module("sentencepiece").SentencePieceTrainer.train(
                sentence_iterator=itertools.chain(*sides),
                model_prefix=folder / kind,
                model_type=kind,
                vocab_size=SUBWORDS,
                minloglevel=2,
            )
            nmt.load_vocabs(folder / f"{kind}.model").save(folder / f"{kind}.json")
        jobs = [partial(job, kind) for job in (batch_subwords, peer_subwords)]
        ours, theirs = measure_in_turns(jobs, folder)
        if ours.result.tokens != theirs.result + 2 * pairs:  # <s> and </s>
            sys.exit("the number of pieces differs from SentencePiece's")
        rows.append([f"{pairs:,}", kind, *figures(ours, theirs)])
    return rows


def compare_ranks(sides: list[list[str]], pairs: int, folder: Path) -> list[list[str]]:
    write_corpus(sides, pairs, folder)
    prepare(folder)
    lone, rank = measure_in_turns([batch_ids, partial(batch_ids, world_size=RANKS)], folder)
    times = [f"{each.seconds:.3f} s" for each in (lone, rank)]
    peaks = [f"{each.peak_megabytes:.0f} MB" for each in (lone, rank)]
    return [[f"{pairs:,}", *times, f"{rank.seconds / lone.seconds:.2f}", *peaks]]


def write_records(sides: list[list[str]], pairs: int, path: Path) -> None:
    records = itertools.islice(itertools.cycle(zip(*sides, strict=True)), pairs)
    if path.suffix == ".parquet":
        columns = dict(zip(("en", "de"), zip(*records, strict=True), strict=True))
        import_module("pyarrow.parquet").write_table(import_module("pyarrow").table(columns), path)
        return
    with open(path, "w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows(itertools.chain([("en", "de")], records))
        elif path.suffix == ".jsonl":
            objects = ({"translation": {"en": en, "de": de}} for en, de in records)
            file.writelines(json.dumps(each) + "\n" for each in objects)
        else:
            tuv = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
            units = (f"<tu>{tuv('en', escape(a))}{tuv('de', escape(b))}</tu>\n" for a, b in records)
            file.writelines(itertools.chain(["<tmx><body>\n"], units, ["</body></tmx>\n"]))


def compare_formats(sides: list[list[str]], pairs: int, folder: Path) -> list[list[str]]:
    """A loader's time and memory at this many pairs, and its memory at a tenth of them."""
    write_corpus(sides, len(sides[0]), folder)
    rows = []
    for suffix in ("csv", "jsonl", "parquet", "tmx"):
        outcomes = []
        for count in (pairs // 10, pairs):
            write_records(sides, count, folder / f"train.{suffix}")
            outcomes.append(measure(partial(batch_records, suffix), folder))
            if outcomes[-1].result.pairs != count:
                sys.exit("the batches do not hold every pair")
        (folder / f"train.{suffix}").unlink()
        small, large = (each.peak_megabytes for each in outcomes)
        speed = f"{pairs / outcomes[1].seconds:,.0f}"
        rows.append([suffix, speed, f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small:.2f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", nargs="?", type=Path, help="holds train.en.gz and train.de.gz")
    parser.add_argument("--pairs", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--record-pairs", type=int, default=3_000_000, help="for the formats")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if arguments.multi30k:
        files = [arguments.multi30k / f"train.{language}.gz" for language in ("en", "de")]
        sides = [list(nmt.read_lines(file)) for file in files]
    else:
        sides = generated_sides()
    print_setting("nmt-inputters", "numpy", "torch", "sentencepiece")
    with tempfile.TemporaryDirectory() as name:
        folder, ours = Path(name), ["Speed-up", "nmt-inputters", "Its peak memory"]

        def for_each_size(part: Callable[..., list[list[str]]]) -> list[list[str]]:
            return [row for pairs in arguments.pairs for row in part(sides, pairs, folder)]

        if "opennmt" in arguments.only:
            print_table(["Pairs", "Job", "OpenNMT-py 2.3", *ours], for_each_size(compare))
            header = ["Pairs", "Padding, OpenNMT-py 2.3", "Padding, nmt-inputters"]
            print_table(header, compare_padding(sides, folder))
        if "subwords" in arguments.only:
            header = ["Pairs", "Model", "SentencePiece's encode", *ours]
            print_table(header, for_each_size(compare_subwords))
        if "ranks" in arguments.only:
            header = ["Pairs", "Lone process", f"One of {RANKS} ranks", "Ratio"]
            print_table([*header, "Memory, lone", "Memory, rank"], for_each_size(compare_ranks))
        if "formats" in arguments.only:
            pairs = arguments.record_pairs
            header = ["Format", "Pairs a second", f"Memory at {pairs // 10:,}", f"At {pairs:,}"]
            print_table([*header, "Ratio"], compare_formats(sides, pairs, folder))


if __name__ == "__main__":
    main()
