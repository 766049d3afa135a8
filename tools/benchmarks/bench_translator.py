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


def train(out: Path, *options: object) -> tuple[dict[str, float], list[str]]:
    """The report, and the cells that every row has."""
    start = time.perf_counter()
    command = ["translator", "train", "--json", "--out", str(out), *map(str, options)]
    report = json.loads(subprocess.check_output(command))
    seconds = time.perf_counter() - start
    return report, [report["steps"], f"{seconds:.0f} s", f"{report['agreement']:.2%}"]


def pronunciation(out: Path) -> list[str]:
    report, cells = train(out)
    score = f"{report['word_error']:.1%} word error on {report['held_out']:,} words"
    return ["CMUdict", *cells, score]


def multi30k(out: Path, corpus: Path) -> list[str]:
    def file(name: str) -> Path:
        return next(corpus.glob(f"{name}*"))

    training = ["--src", file("train.en"), "--tgt", file("train.de")]
    report, cells = train(
        out, *training, "--valid-src", file("val.en"), "--valid-tgt", file("val.de")
    )
    command = ["translator", "translate", str(out / "model.onnx")]
    output = subprocess.check_output(command, input=file("test_2016_flickr.en").read_bytes())
    references = list(read_lines(file("test_2016_flickr.de")))
    test = BLEU(tokenize="none", force=True).corpus_score(
        output.decode().splitlines(), [references]
    )
    score = f"{test.score:.1f} BLEU on `test_2016_flickr`, {report['bleu']:.1f} on `val`"
    return ["Multi30k", *cells, score]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, nargs="?", help="its folder; left out if not given")
    corpus = parser.parse_args().multi30k
    with tempfile.TemporaryDirectory() as folder:
        rows = [pronunciation(Path(folder, "cmudict"))]
        if corpus:
            rows.append(multi30k(Path(folder, "multi30k"), corpus))
    print_setting("torch", "onnxruntime", "sacrebleu")
    print_table(["Data", "Steps", "Whole command", "Same tokens as eager", "Score"], rows)


if __name__ == "__main__":
    main()
