"""component-sdk beside kfp: running, importing and compiling, and how a fan-out scales.

    python tools/benchmarks/bench_component_sdk.py [--repeats N]

Each sample is a new process that runs the same source with one package or the other.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from results import print_setting, print_table

import component_sdk

OURS, PEER = "component_sdk", "kfp"
CHAIN_TASKS, FAN_OUT, COMPILED_TASKS, WIDE_FAN_OUTS = 20, 50, 1000, (300, 3000)
SIZED_COMPONENTS = 100

IMPORT = """
import time
start = time.perf_counter()
from {package} import compiler, dsl{more}
figure = time.perf_counter() - start
"""
PIPELINES = """
import time
{callers_imports}
from typing import List
from {package} import compiler, dsl, local

@dsl.component(base_image="python:3.11", install_kfp_package=False)
def step(x: int) -> int:
    {imports}
    return x + 1

def chain():
    @dsl.pipeline
    def pipeline(x: int = 0) -> int:
        for _ in range({size}):
            x = step(x=x).output
        return x
    return pipeline, {size}

def fan_out():
    @dsl.pipeline
    def pipeline() -> List[int]:
        with dsl.ParallelFor(list(range({size}))) as x:
            task = step(x=x)
        return dsl.Collected(task.output)
    return pipeline, list(range(1, {size} + 1))
"""
RUN = """
pipeline, expected = {shape}()
start = time.perf_counter()
local.init(local.SubprocessRunner(use_venv=False), pipeline_root="store", enable_caching=False)
output = pipeline().output
figure = time.perf_counter() - start
assert output == expected, output
"""
COMPILE = """
start = time.perf_counter()
compiler.Compiler().compile(chain()[0], "pipeline.yaml")
figure = time.perf_counter() - start
"""
SIZE = """
import json, yaml
from {package} import compiler, dsl
from {package}.dsl import Dataset, Input, Output
{components}

@dsl.pipeline
def pipeline(x: int = 0):
{calls}

compiler.Compiler().compile(pipeline, "pipeline.yaml")
spec = yaml.load(open("pipeline.yaml"), yaml.CSafeLoader)
figure = len(json.dumps(spec, separators=(",", ":")))
"""
SMALL_COMPONENTS = {
    "numbers": ("(x: int) -> int:\n    return x + {n}", "x = step_{n}(x=x).output"),
    "a file": (
        "(x: int, out: Output[Dataset]):\n    open(out.path, 'w').write(str(x + {n}))",
        "step_{n}(x=x)",
    ),
}
NO_IMPORTS = {"imports": "pass", "callers_imports": ""}
PYPLOT = {"imports": "import matplotlib.pyplot", "callers_imports": "import numpy"}


def sized(package: str, body: str, call: str) -> str:
    """A script whose figure is the bytes of a compiled pipeline as compact JSON."""
    head = '@dsl.component(base_image="python:3.11")\ndef step_{n}'
    return SIZE.format(
        package=package,
        components="\n".join((head + body).format(n=n) for n in range(SIZED_COMPONENTS)),
        calls="\n".join("    " + call.format(n=n) for n in range(SIZED_COMPONENTS)),
    )


def sample(source: str) -> float:
    """The `figure` that a script measured, in a new process and an empty folder."""
    # kfp's tasks call whichever `python3` is first on PATH.
    commands = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        script = f"{source}\nopen('figure', 'w').write(str(figure))\n"
        Path(folder, "case.py").write_text(script, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "case.py"],
            cwd=folder,
            env=os.environ | {"PATH": commands},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return float(Path(folder, "figure").read_text())


def medians(sources: list[str], repeats: int) -> list[float]:
    """The sources take turns, so that a change in the machine's load falls on all."""
    rounds = [[sample(source) for source in sources] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    # pip gave kfp its .pyc files; an editable install has none until they are written.
    compileall.compile_dir(Path(component_sdk.__file__).parent, quiet=1)
    print_setting("component-sdk", "kfp")
    cases: dict[str, tuple[str, dict[str, object]]] = {
        f"Run a {CHAIN_TASKS}-task chain": (
            PIPELINES + RUN,
            {"shape": "chain", "size": CHAIN_TASKS},
        ),
        f"Run a {CHAIN_TASKS}-task chain that imports pyplot": (
            PIPELINES + RUN,
            {"shape": "chain", "size": CHAIN_TASKS, **PYPLOT},
        ),
        f"Run a {FAN_OUT}-way fan-out": (PIPELINES + RUN, {"shape": "fan_out", "size": FAN_OUT}),
        "Import `dsl` and `compiler`": (IMPORT, {"more": ""}),
        "Import those and `local`": (IMPORT, {"more": ", local"}),
        f"Define and compile {COMPILED_TASKS:,} tasks": (
            PIPELINES + COMPILE,
            {"size": COMPILED_TASKS},
        ),
    }
    rows = []
    for name, (source, fields) in cases.items():
        ours, peer = medians(
            [source.format(package=p, **NO_IMPORTS | fields) for p in (OURS, PEER)], repeats
        )
        rows.append((name, milliseconds(ours), milliseconds(peer), f"{peer / ours:.1f}"))
    print_table(["Case", "component-sdk", "kfp", "Times as fast"], rows)
    rows = []
    for name, (body, call) in SMALL_COMPONENTS.items():
        ours, peer = (sample(sized(package, body, call)) for package in (OURS, PEER))
        rows.append((name, f"{ours / 1000:.0f} kB", f"{peer / 1000:.0f} kB", f"{ours / peer:.1f}"))
    print_table(
        [f"{SIZED_COMPONENTS} components that give", "component-sdk", "kfp", "Times as large"], rows
    )
    sources = [
        (PIPELINES + RUN).format(package=OURS, shape="fan_out", size=n, **NO_IMPORTS)
        for n in WIDE_FAN_OUTS
    ]
    times = medians(sources, repeats)
    print_table(
        ["Fan-out", "component-sdk", "A task", "Times the first"],
        [
            (
                f"{n:,}-way",
                milliseconds(time),
                f"{time / n * 1000:.2f} ms",
                f"{time / times[0]:.1f}",
            )
            for n, time in zip(WIDE_FAN_OUTS, times, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
