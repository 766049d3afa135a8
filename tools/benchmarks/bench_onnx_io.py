"""onnx-io beside onnx and onnx-ir. Needs Linux, 5 GiB of memory and 5 GiB of disk.

Each time is the median of fresh processes that take turns, with the files in the page cache.
Imports are outside the time and the memory, except in the comparison of whole commands.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from results import print_setting, print_table

NODES = 100_000
TENSORS = 256

PROBE = """
import json, os, re, subprocess, sys, time
import {module}
def megabytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
path, copy = sys.argv[1:]
before, start = megabytes("VmRSS"), time.perf_counter()
{statement}
print(json.dumps([time.perf_counter() - start, megabytes("VmHWM") - before]), flush=True)
os._exit(0)
"""

# By name: the module to import, and the statement to time. The first is the one to beat.
READ_ONE = {
    "onnx": ("onnx", "onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[99]).sum()"),
    "onnx-ir": (
        "onnx_ir",
        "onnx_ir.load(path).graph.initializers['w99'].const_value.numpy().sum()",
    ),
    "onnx-io": ("onnx_io", "onnx_io.load(path).initializers['w99'].numpy().sum()"),
}
OPEN = {
    "onnx": ("onnx", "model = onnx.load(path)"),
    "onnx-ir": ("onnx_ir", "model = onnx_ir.load(path)"),
    "onnx-io": ("onnx_io", "model = onnx_io.load(path)"),
}
EDIT = {
    "`cp`": ("os", "subprocess.check_call(['cp', path, copy])"),
    "onnx": ("onnx", "m = onnx.load(path); m.metadata_props.add(key='k'); onnx.save(m, copy)"),
    "onnx-ir": (
        "onnx_ir",
        "m = onnx_ir.load(path); m.metadata_props['k'] = ''; onnx_ir.save(m, copy)",
    ),
    "onnx-io": ("onnx_io", "m = onnx_io.load(path); m.metadata['k'] = ''; onnx_io.save(m, copy)"),
}
EDIT_IN_PLACE = {
    "`cp` over a file": EDIT["`cp`"],
    "onnx-io": ("onnx_io", EDIT["onnx-io"][1].replace("load(path)", "load(copy)")),
}
# Rename the input, add a node after the last, and remove an initializer.
EDIT_PROTO = """
graph = proto.graph
graph.input[0].name = graph.node[0].input[0] = "features"
graph.node.append(onnx.helper.make_node("Relu", [graph.output[0].name], ["y"]))
graph.output[0].name = "y"
del graph.node[0].input[1], graph.initializer[0]
"""
EDIT_IR = """
model = onnx_ir.load(path)
graph = model.graph
graph.inputs[0].name = "features"
graph.append(relu := onnx_ir.node("Relu", [graph.outputs[0]]))
relu.outputs[0].name, relu.outputs[0].type = "y", graph.outputs[0].type
graph.outputs[0] = relu.outputs[0]
graph[0].resize_inputs(1)
del graph.initializers["w0"]
onnx_ir.save(model, copy)
"""
EDIT_GRAPH = {
    "`cp`": EDIT["`cp`"],
    "onnx": ("onnx", f"proto = onnx.load(path){EDIT_PROTO}onnx.save(proto, copy)"),
    "onnx-ir": ("onnx_ir", EDIT_IR),
    "onnx-io": (
        "onnx, onnx_io",
        f"proto = onnx_io.load(path).to_proto(weights=False){EDIT_PROTO}"
        "onnx_io.save(proto, copy, base_dir=os.path.dirname(path))",
    ),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


def chain_model(operator: str, operands: list[str], weights: list[onnx.TensorProto]) -> bytes:
    nodes = [
        helper.make_node(operator, [f"x{i}", operand], [f"x{i + 1}"], f"/layer{i}/node", axis=0)
        for i, operand in enumerate(operands)
    ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["rows", 1024])
        for i in (0, len(nodes))
    )
    model = helper.make_model(helper.make_graph(nodes, "chain", [first], [last], weights))
    return bytes(model.SerializeToString())


def write_models(folder: Path) -> None:
    values = np.random.default_rng(0).random((1024, 1024), np.float32)
    weights = [numpy_helper.from_array(values + i, f"w{i}") for i in range(TENSORS)]
    inline = chain_model("Concat", [weight.name for weight in weights], weights)
    (folder / "inline.onnx").write_bytes(inline)
    onnx.save(onnx.load_from_string(inline), folder / "external.onnx", save_as_external_data=True)
    (folder / "nodes.onnx").write_bytes(chain_model("Concat", ["x0"] * NODES, []))
    for path in folder.iterdir():
        flush(path)


def flush(path: Path) -> None:
    """So that no measurement waits for the writes of its own set-up."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def probe(module: str, statement: str, path: Path, *, copy_exists: bool) -> Callable[[], Cost]:
    def measure() -> Cost:
        script, copy = PROBE.format(module=module, statement=statement), path.with_name("copy.onnx")
        if copy_exists:
            shutil.copyfile(path, copy)
            flush(copy)
        printed = subprocess.check_output([sys.executable, "-c", script, path, copy])
        copy.unlink(missing_ok=True)
        seconds, megabytes = json.loads(printed)
        return Cost(seconds, None if module == "os" else megabytes)

    return measure


def command(*arguments: str | Path) -> Callable[[], Cost]:
    def measure() -> Cost:
        start = time.perf_counter()
        subprocess.check_call(arguments, stdout=subprocess.DEVNULL)
        return Cost(time.perf_counter() - start)

    return measure


def compare(task: str, contenders: dict[str, Callable[[], Cost]], repeats: int) -> list[list[str]]:
    costs = {name: [measure()] for name, measure in contenders.items()}
    # The ends are the pair that a target is about; those between take seconds, and run once.
    first, *_, last = contenders
    for _ in range(repeats - 1):
        for name in (first, last):
            costs[name].append(contenders[name]())
    times = {name: statistics.median(cost.seconds for cost in costs[name]) for name in costs}
    rows = []
    for name, seconds in times.items():
        memory = [cost.megabytes for cost in costs[name] if cost.megabytes is not None]
        figures = f"{seconds * 1000:,.1f}", f"{times[first] / seconds:.2f}"
        rows.append(
            [task * (name == first), name, *figures, f"{max(memory):,.0f}" if memory else ""]
        )
    return rows


def measure_all(folder: Path, repeats: int) -> Iterator[list[str]]:
    for task, statements, file in (
        ("Open 1 GiB inline, read one tensor", READ_ONE, "inline.onnx"),
        ("Open 1 GiB external, read one tensor", READ_ONE, "external.onnx"),
        (f"Open {NODES:,} nodes", OPEN, "nodes.onnx"),
        ("Edit the metadata of 1 GiB, save as new", EDIT, "inline.onnx"),
        ("Edit the metadata of 1 GiB in place", EDIT_IN_PLACE, "inline.onnx"),
        ("Edit the graph of 1 GiB, save as new", EDIT_GRAPH, "inline.onnx"),
    ):
        probes = {
            name: probe(*code, folder / file, copy_exists=statements is EDIT_IN_PLACE)
            for name, code in statements.items()
        }
        yield from compare(task, probes, repeats)
    onnx_io = Path(sys.executable).with_name("onnx-io")
    commands = {
        "`import onnx`": command(sys.executable, "-c", "import onnx"),
        "`onnx-io info` on 1 GiB": command(onnx_io, "info", folder / "inline.onnx"),
    }
    yield from compare("A whole process", commands, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print_setting("onnx-io", "onnx", "onnx-ir", "protobuf", "numpy")
    with tempfile.TemporaryDirectory() as folder:
        write_models(Path(folder))
        header = ["Task", "With", "Time (ms)", "Speed, first row = 1", "Extra memory (MB)"]
        print_table(header, measure_all(Path(folder), repeats))


if __name__ == "__main__":
    main()
