"""autograph-passes: the cost of plain Python, and conversion beside diastatic-malt's."""

import functools
import importlib.util
import itertools
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import malt  # type: ignore[import-untyped]
import torch  # noqa: F401  (With both frameworks loaded, a call has the most to check.)
from results import print_setting, print_table

import autograph_passes

Function = Callable[..., Any]

LOOPS = {
    "`for` with `continue`": """
def f(n):
    total = 0
    for i in range(n):
        if i % 3 == 0:
            continue
        total += i
    return total
""",
    "`while` with `break`": """
def f(n):
    i = 0
    while True:
        i += 1
        if i > n or i < 0:
            break
    return i
""",
    "nested loops with calls": """
def f(n):
    best = 0
    for i in range(n // 20):
        for j in range(20):
            best = max(best, abs(i - j))
            if best < 0:
                return None
    return best
""",
}

MORE_LOOPS = {
    "a table of numbers": """
def f(n):
    table = []
    for i in range(n):
        if i % 3 == 0 and i > 2:
            table.append(abs(i - 7))
    return len(table)
""",
    "a dict and a helper function": """
def bucket(i):
    return i * 7 % 31 if i > 5 else 0

def f(n):
    counts = {}
    for i in range(n):
        key = bucket(i)
        counts[key] = counts.get(key, 0) + 1
    return counts
""",
    "a comprehension": """
def f(n):
    return [i * i for i in range(n) if i % 2]
""",
}

_numbers = itertools.count()


def load(source: str, folder: Path) -> Function:
    """`f` from a new file. It is made unique, since diastatic-malt caches by equal code."""
    number = next(_numbers)
    path = folder / f"case_{number}.py"
    path.write_text(source.replace("def f(n):", f"def f(n):\n    {number=}"), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function: Function = module.f
    return function


def long_function(lines: int) -> str:
    block = """
    for i in range(n):
        if i > {0} and n:
            break
        total += abs(i)
    if total > {0}:
        return total
    while total < 0:
        total = total + 1 if n else 0
"""
    blocks = "".join(block.format(index).lstrip("\n") for index in range(lines // 8))
    return f"def f(n):\n    total = 0\n{blocks}    return total\n"


def nested_function(levels: int) -> str:
    lines = ["def f(n):", "    total = 0"]
    for level in range(1, levels + 1):
        indent = "    " * level
        lines += [f"{indent}for i{level} in range(n):", f"{indent}    total += i{level}"]
        for bound, jump in enumerate(["break", "continue", "return total"]):
            lines += [f"{indent}    if total == {bound}:", f"{indent}        {jump}"]
    return "\n".join([*lines, "    return total", ""])


def best_seconds(calls: list[Callable[[], object]], number: int) -> list[float]:
    """The CPU time of one call of each, taken in turns so that all see the same machine."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    rounds = [[timer.timeit(number) / number for timer in timers] for _ in range(15)]
    return [min(times) for times in zip(*rounds, strict=True)]


def convert_now(function: Function) -> None:
    """Conversion happens on the first call inside a trace. With 0, the loops do not run."""
    autograph_passes.convert(function)(0)


def conversion_seconds(convert: Function, source: str, folder: Path, repeats: int) -> float:
    times = []

    def measure() -> None:
        for function in [load(source, folder) for _ in range(repeats)]:
            start = time.process_time()
            convert(function)
            times.append(time.process_time() - start)

    jax.make_jaxpr(measure)()
    return statistics.median(times)


def outside_a_trace(folder: Path) -> None:
    rows = []
    for name, source in LOOPS.items():
        function = load(source, folder)
        variants = [function, autograph_passes.convert(function), malt.to_graph(function)]
        # Enough calls that the first, which finds the processor's caches cold, counts for little.
        plain, ours, peer = best_seconds([functools.partial(f, 1000) for f in variants], 50)
        rows.append([name, f"{plain * 1e6:.0f} µs", f"{ours / plain:.2f}", f"{peer / plain:.0f}"])
    print_table(["1,000 iterations", "plain", "converted / plain", "diastatic-malt / plain"], rows)
    empty = load("def f(n):\n    return n\n", folder)
    converted = autograph_passes.convert(empty)
    plain, ours = best_seconds([lambda: empty(0), lambda: converted(0)], 10_000)
    print(f"Fixed cost of a call: {(ours - plain) * 1e6:.1f} µs\n")


def inside_a_trace(folder: Path) -> None:
    rows = []

    def measure() -> None:
        for name, source in {**LOOPS, **MORE_LOOPS}.items():
            function = load(source, folder)
            variants = [function, autograph_passes.convert(function)]
            plain, ours = best_seconds([functools.partial(f, 20_000) for f in variants], 1)
            rows.append([name, f"{plain * 1e3:.1f} ms", f"{ours / plain:.1f}"])

    jax.make_jaxpr(measure)()
    print_table(["20,000 iterations in a trace", "plain", "converted / plain"], rows)


def conversion(folder: Path) -> None:
    rows = []
    for name, source in LOOPS.items():
        ours = conversion_seconds(convert_now, source, folder, 15)
        peer = conversion_seconds(malt.to_graph, source, folder, 15)
        rows.append([name, f"{ours * 1e3:.1f} ms", f"{peer * 1e3:.0f} ms", f"{peer / ours:.1f}"])
    print_table(["Conversion", "autograph-passes", "diastatic-malt", "times as fast"], rows)


def growth(heading: str, make: Callable[[int], str], sizes: list[int], folder: Path) -> None:
    rows = []
    for size in sizes:
        seconds = conversion_seconds(convert_now, make(size), folder, 3)
        code = autograph_passes.to_code(load(make(size), folder))
        characters = len("".join(code.split()))
        each = f"{seconds / size * 1e3:.2f} ms", f"{characters / size:.0f}"
        rows.append([f"{size:,}", f"{seconds * 1e3:.0f} ms", f"{characters:,}", *each])
    print_table([heading, "time", "characters", "time for each", "characters for each"], rows)


def main() -> None:
    print_setting("autograph-passes", "diastatic-malt", "jax", "torch")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outside_a_trace(folder)
        inside_a_trace(folder)
        conversion(folder)
        growth("Lines", long_function, [128, 504, 2000], folder)
        growth("Levels of nesting", nested_function, [1, 2, 5, 10], folder)


if __name__ == "__main__":
    main()
