"""Decoding speed of a translator file, beside CTranslate2, `generate` and the floor.

Every engine goes from text to text. Files are made once in `--work`, and reused.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import decoding_models
from decoding_floor import Floor
from decoding_models import Files
from results import print_setting, print_table
from sacrebleu.metrics.bleu import BLEU

from nmt_inputters import read_lines
from translator import Translator, TranslatorWarning

PRECISIONS = ["float32", "int8"]
PARTS = ["speed", "quality", "start", "threads"]
# From lines, beams and batch size to translations.
Engine = Callable[[list[str], int, int], list[str]]
# Run in a new process: the seconds to the first translation, then the peak memory in MB.
START = """
import time; start = time.perf_counter()
import json, sys
from pathlib import Path
import decoding_models
files, (maker, precision, lines) = decoding_models.Files(Path(sys.argv[1])), json.load(sys.stdin)
engine = getattr(decoding_models, maker)(files, precision, 1)
engine(lines[:1], 1, 1)
print(time.perf_counter() - start)
engine(lines, 4, 32)
print(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000)
"""


def best_seconds(runs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The engines take turns, and each one's best time counts."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in times.items()}


def cell(
    engines: dict[str, Engine], lines: list[str], beams: int, batch: int, rounds: int
) -> dict[str, float]:
    """Each engine's milliseconds for a sentence. At batch 1, each line is a call of its own."""
    calls = [[line] for line in lines] if batch == 1 else [lines]
    runs = {
        name: lambda engine=engine: [engine(call, beams, batch) for call in calls]
        for name, engine in engines.items()
    }
    return {name: 1000 * s / len(lines) for name, s in best_seconds(runs, rounds).items()}


def speed(files: Files, lines: list[str], threads: int, rounds: int) -> list[dict]:
    cells, eager = [], decoding_models.generate(files, threads)
    for precision in PRECISIONS:
        engines = {
            "ours": decoding_models.ours(files, precision, threads),
            "peer": decoding_models.ctranslate2(files, precision, threads),
        }
        floor = Floor(files, precision, threads)
        for beams, batch in [(1, 1), (4, 1), (1, 32), (4, 32)]:
            text = lines[:8] if batch == 1 else lines[:64]
            times = cell(engines, text, beams, batch, rounds)
            if precision == "float32":
                times |= cell({"generate": eager}, text, beams, batch, 1)
            outputs = engines["ours"](text, beams, batch)
            times["floor"] = 1000 * floor.seconds(text, outputs, beams, batch) / len(text)
            cells.append({"precision": precision, "beams": beams, "batch": batch, **times})
    rows = [
        [
            *(c[key] for key in ("precision", "beams", "batch")),
            *(f"{c[k]:.1f}" if k in c else "" for k in ("ours", "peer", "generate", "floor")),
            f"{c['peer'] / c['ours']:.2f}",
        ]
        for c in cells
    ]
    print(f"{files.folder.name}, threads: {threads}, milliseconds a sentence\n")
    engines_header = ["Ours", "CTranslate2", "`generate`", "Floor", "× CTranslate2"]
    print_table(["Weights", "Beams", "Batch", *engines_header], rows)
    return cells


def quality(files: Files, lines: list[str], references: list[str], threads: int) -> None:
    rows = []
    for precision in PRECISIONS:
        path = files.onnx(precision)
        outputs = [
            Translator(path, threads).translate(lines, beams=1),
            decoding_models.ctranslate2(files, precision, threads)(lines, 1, 32),
        ]
        # Multi30k's references are in lower case, and t5-small writes capitals.
        bleu = BLEU(force=True, lowercase=True)
        scores = [bleu.corpus_score(output, [references]).score for output in outputs]
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        rows.append([precision, size, *(f"{score:.2f}" for score in scores)])
    print_table(["Weights", "File", f"BLEU on {len(lines):,} lines", "CTranslate2's"], rows)


def start(files: Files, lines: list[str], rounds: int) -> None:
    def measure(maker: str, precision: str) -> list[float]:
        job = json.dumps([maker, precision, lines[:32]])
        command = [sys.executable, "-W", "ignore", "-c", START, files.folder]
        output = subprocess.check_output(command, input=job, text=True, cwd=Path(__file__).parent)
        return [float(figure) for figure in output.split()]

    rows = []
    for precision in PRECISIONS:
        ours, peer = (
            min(measure(maker, precision) for _ in range(rounds))
            for maker in ("ours", "ctranslate2")
        )
        times = [f"{figures[0]:.2f} s" for figures in (ours, peer)]
        rows.append([precision, *times, *(f"{figures[1]:.0f} MB" for figures in (ours, peer))])
    header = ["First translation", "CTranslate2's", "Peak memory", "CTranslate2's"]
    print_table(["Weights", *header], rows)


def scaling(files: Files, lines: list[str], rounds: int) -> None:
    rows = []
    for precision in PRECISIONS:
        engines = {count: decoding_models.ours(files, precision, count) for count in (1, 2)}
        times = cell(engines, lines[:384], 1, 32, rounds)
        rows.append([precision, f"{times[1]:.1f}", f"{times[2]:.1f}", f"{times[1] / times[2]:.2f}"])
    print_table(["Weights", "One thread, ms a sentence", "Two threads", "Speed-up"], rows)


def draw(cells: list[dict], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    labels = [
        f"{c['precision']}, {'greedy' if c['beams'] == 1 else '4 beams'}, batch {c['batch']}"
        for c in cells
    ]
    bars = axes.barh(labels, [c["peer"] / c["ours"] for c in cells], color="#1f6fb5")
    axes.bar_label(bars, fmt="%.2f×", padding=3)
    axes.axvline(1, color="#b8500f")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("t5-small: speed as a multiple of CTranslate2's (the line)")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="its folder")
    parser.add_argument("--work", type=Path, default=Path("build/decoding"))
    parser.add_argument("--models", nargs="+", default=list(decoding_models.MAKERS))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--picture", type=Path, help="an SVG file for t5-small's table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", TranslatorWarning)
    lines, references = (
        list(read_lines(next(arguments.multi30k.glob(f"test_2016_flickr.{side}*"))))
        for side in ("en", "de")
    )
    print_setting("onnxruntime", "ctranslate2", "transformers", "torch")
    for name in arguments.models:
        files = decoding_models.prepare(name, arguments.work.absolute() / name, arguments.multi30k)
        is_real = name == "t5-small"
        if "speed" in arguments.only:
            cells = speed(files, lines, arguments.threads, arguments.rounds)
            if is_real and arguments.picture:
                draw(cells, arguments.picture)
        if is_real and "quality" in arguments.only:
            quality(files, lines, references, arguments.threads)
        if is_real and "start" in arguments.only:
            start(files, lines, arguments.rounds)
        if is_real and "threads" in arguments.only:
            scaling(files, lines, arguments.rounds)


if __name__ == "__main__":
    main()
