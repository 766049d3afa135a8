"""The translator's scores and times with its default settings, through the saved file."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from results import print_setting, print_table
from sacrebleu.metrics.bleu import BLEU

from nmt_inputters import read_lines

JOBS = ["cmudict", "multi30k", "t5-small"]
T5 = ["google-t5/t5-small", "--src-lang", "en", "--tgt-lang", "de"]


def translator(*arguments: object) -> str:
    return subprocess.check_output(["translator", *map(str, arguments)], encoding="utf-8")


def train(out: Path, *options: object) -> tuple[dict[str, float], list[str]]:
    """The report, and the cells that every row has."""
    start = time.perf_counter()
    report = json.loads(translator("train", "--json", "--out", out, *options))
    seconds = time.perf_counter() - start
    return report, [report["steps"], f"{seconds:.0f} s", f"{report['agreement']:.2%}"]


def text_options(corpus: Path) -> list[object]:
    files = {"src": "train.en", "tgt": "train.de", "valid-src": "val.en", "valid-tgt": "val.de"}
    return [f"--{option}={next(corpus.glob(f'{name}*'))}" for option, name in files.items()]


def bleu_on_test(model: Path, corpus: Path, *metrics: BLEU) -> list[float]:
    src, tgt = (next(corpus.glob(f"test_2016_flickr.{side}*")) for side in ("en", "de"))
    outputs = translator("translate", model, "--input", src).splitlines()
    return [metric.corpus_score(outputs, [list(read_lines(tgt))]).score for metric in metrics]


def cmudict(out: Path, _: Path | None) -> list[str]:
    report, cells = train(out)
    return [*cells, f"{report['word_error']:.1%} word error on {report['held_out']:,} test words"]


def multi30k(out: Path, corpus: Path) -> list[str]:
    report, cells = train(out, *text_options(corpus))
    # The text is tokenised already.
    (bleu,) = bleu_on_test(out, corpus, BLEU(tokenize="none", force=True))
    return [*cells, f"{bleu:.1f} BLEU; {report['bleu']:.1f} on `val`"]


def t5_small(out: Path, corpus: Path) -> list[str]:
    _, cells = train(out, "--from", *T5, "--minutes", 3, *text_options(corpus))
    translator("export", *T5, "--out", out / "before.onnx")
    # The corpus is in lower case, so much of the gain is only from dropping capitals.
    metrics = BLEU(force=True), BLEU(force=True, lowercase=True)
    scores = [bleu_on_test(out / name, corpus, *metrics) for name in ("before.onnx", "model.onnx")]
    cased, uncased = (f"{before:.1f} to {after:.1f}" for before, after in zip(*scores, strict=True))
    return [*cells, f"From {cased} BLEU; ignoring case, from {uncased}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, nargs="?", help="its folder; left out if not given")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    arguments = parser.parse_args()
    runs = dict(zip(JOBS, [cmudict, multi30k, t5_small], strict=True))
    jobs = [job for job in arguments.only if arguments.multi30k or job == "cmudict"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [[job, *runs[job](Path(folder, job), arguments.multi30k)] for job in jobs]
    print_setting("torch", "onnxruntime", "sacrebleu")
    print_table(["Job", "Steps", "Whole command", "Same text as eager", "Score"], rows)


if __name__ == "__main__":
    main()
