"""Files that real kfp compiled, run by us."""

import importlib.util

import pytest
from runner_helpers import Project, failure, ran

from component_sdk._files.loading import load_ir
from component_sdk._runner.execution.kfp_components import read_function

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("kfp"), reason="needs kfp")

SOURCE = """
from typing import Dict, List, NamedTuple
from kfp import compiler, dsl

@dsl.component
def describe(n: int, numbers: List[int], rates: Dict[str, float], text: str) -> str:
    import helper
    return repr((n + helper.OFFSET, numbers, rates, text))

@dsl.component
def save(text: str, out: dsl.Output[dsl.Dataset]):
    with open(out.path, "w") as file:
        file.write(text)
    out.metadata["size"] = len(text)

@dsl.component
def read(files: dsl.Input[List[dsl.Dataset]], head: dsl.Input[dsl.Dataset], parts: int) -> list:
    1 / parts
    return [open(file.path).read() for file in [head, *files]] + [files[0].metadata]

@dsl.component
def tell(status: dsl.PipelineTaskFinalStatus):
    print("STATE", status.state)

@dsl.pipeline
def inner(folder: str, text: str, parts: int) -> list:
    with dsl.ParallelFor([1, 2, 3]) as n:
        with dsl.If(n > 1):
            line = describe(n=n, numbers=[1, 2], rates={"a": 1.0}, text=f"{text}!")
            file = save(text=line.output)
    head = dsl.importer(f"{folder}/head.txt", dsl.Dataset).output
    return read(files=dsl.Collected(file.outputs["out"]), head=head, parts=parts).output

@dsl.pipeline
def flow(folder: str, text: str, parts: int = 1):
    with dsl.ExitHandler(tell()):
        inner(folder=folder, text=text, parts=parts)

@dsl.component(packages_to_install=["a>=1,<2", "b[c]"], pip_index_urls=["https://one.invalid", "https://two.invalid"])
def needy():
    pass

compiler.Compiler().compile(flow, "flow.yaml")
compiler.Compiler().compile(needy, "needy.yaml")
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("kfp") / "project", None)
    project.write("source.py", SOURCE)
    project.write("helper.py", "OFFSET = 10")
    project.write("head.txt", "head")
    project.script("source.py")
    return project.folder


def test_kfps_file_runs_with_exact_values_and_a_true_cache(go, compiled):
    text = "python3 {{$}}"
    arguments = {"folder": compiled, "text": text}
    tasks = {task.name: task for task in go(compiled / "flow.yaml", arguments, workers=1).tasks}
    lines = [repr((n, [1, 2], {"a": 1.0}, f"{text}!")) for n in (12, 13)]
    assert tasks["inner/read"].outputs["Output"] == ["head", *lines, {"size": len(lines[0])}]
    assert "STATE SUCCEEDED" in tasks["tell"].log.read_text()
    run = failure(go, compiled / "flow.yaml", arguments | {"parts": 0}, workers=1).run
    assert ran(run) == ["tell"]
    assert "1 / parts" in run.failed[0].error.traceback
    assert "STATE FAILED" in run.tasks[-1].log.read_text()


def test_packages_are_read_from_kfps_command(compiled):
    (executor,) = load_ir(compiled / "needy.yaml").spec["deploymentSpec"]["executors"].values()
    _, requirements = read_function(executor["container"])
    assert requirements.packages == ("a>=1,<2", "b[c]")
    assert requirements.index_urls == ("https://one.invalid", "https://two.invalid")
