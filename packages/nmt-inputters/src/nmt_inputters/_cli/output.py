"""What the commands print."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from .._tokens.columns import SIDES
from .._vocabs.vocabs import Vocabs

_BARS, _BAR_WIDTH = 12, 40
_REASONS = {
    "empty": "a side is empty",
    "filtered": "dropped by a transform",
    "length": "outside the length limits",
    "too_long": "too long for a batch",
}
_FLAGS = {
    "Corpus.from_file": "--file",
    "load_vocabs": "the command convert",
    "src_specials": "--src-special",
    "tgt_specials": "--tgt-special",
    "src_features": "--src-feature",
    "tgt_features": "--tgt-feature",
}


def as_flag(name: str, value: object) -> str:
    """How a message spells a Python argument. It is empty for one that no command takes."""
    if name == "source_only":
        return ""
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is None or isinstance(value, bool):
        return flag.replace("--", "--no-") if value is False else flag
    if isinstance(value, list):
        value = ",".join(part or "-" for part in value)
    return f"{flag} {value}"


@contextmanager
def line_progress(activity: str) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda lines: None
        return
    columns = (activity, BarColumn(), TextColumn("{task.completed:,} lines"), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda lines: bar.advance(task, lines)


def print_result(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result) if as_json else text)


def print_vocabs(vocabs: Vocabs, path: Path, as_json: bool) -> None:
    sizes = {name: len(vocab) for name, vocab in vocabs.items()}
    listed = ", ".join(f"{name} has {size:,} tokens" for name, size in sizes.items())
    print_result({"path": str(path), "sizes": sizes}, f"Wrote {path}: {listed}", as_json)


def describe_stats(stats: Mapping[str, Any]) -> str:
    lines = [
        f"{stats['lines']:,} lines give {stats['examples']:,} examples in {stats['batches']:,} "
        f"batches, with {stats['padding']:.1%} padding"
    ]
    for reason, skipped in stats["skipped"].items():
        if count := skipped["count"]:
            shown = [*map(str, skipped["first_lines"]), "..."][:count]
            place = f"line{'s' * (count > 1)} {', '.join(shown)}"
            lines.append(f"Skipped {count:,}, {_REASONS[reason]}: {place}")
    for side in (side for side in SIDES if side in stats):
        figures = stats[side]
        lines += [
            "",
            f"{side}: {figures['tokens']:,} tokens, {figures['unknown_rate']:.2%} unknown, "
            f"{figures['padding']:.1%} padding",
            *_histogram(figures["lengths"]),
        ]
    return "\n".join(lines)


def _histogram(lengths: Mapping[int, int]) -> list[str]:
    # The longest hundredth of the lines shares the last bar, so one outlier cannot flatten it.
    left, usual = sum(lengths.values()) * 0.99, 0
    for usual, count in lengths.items():  # noqa: B007
        if (left := left - count) <= 0:
            break
    step = usual // _BARS + 1
    bars: Counter[int] = Counter()
    for length, count in lengths.items():
        bars[min(length // step, usual // step + 1)] += count
    lines = [f"{'length':>13} {'lines':>11}"]
    for bar in range(min(bars), max(bars) + 1):
        low, high = bar * step, max(lengths) if bar == max(bars) else (bar + 1) * step - 1
        label = f"{low}-{high}" if high > low else str(low)
        drawn = "#" * round(_BAR_WIDTH * bars[bar] / max(bars.values()))
        lines.append(f"{label:>13} {bars[bar]:>11,} {drawn}".rstrip())
    return lines
