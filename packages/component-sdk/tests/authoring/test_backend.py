"""What is compiled, warned of or refused because of how Kubeflow's backend works."""

import ast
import base64
import builtins
import json
import os
import random
import subprocess
import warnings
import zlib

import pytest
from authoring_helpers import PRELUDE, compiled, parse_strictly

from component_sdk import DefinitionError, compiler, dsl
from component_sdk._bundle.syntax import global_names
from component_sdk._compile.executor import _trimmed
from component_sdk._ir.command import runtime_sources

COMPONENTS = f"""{PRELUDE}
@component
def number(n: int | None = 1) -> int: return n
@component
def word(text: str): pass
@component
def total(ns: list[int]): pass
@component
def check(data: Dataset): pass
@pipeline
def flow(items: list, parts: list[Dataset], title: str, count: int):
"""
WARNINGS = {
    "rejects None": "number(n=None)",
    "pastes 'title'": "word(text=f'about {title}')",
    "no loop over artifacts": "with ParallelFor(parts) as part: check(data=part)",
    "arrive as text": "with ParallelFor(items) as item: number(n=item), total(ns=item)",
    "is skipped": "with ParallelFor([1]) as n, If(n > 0): t = number()\n"
    "    total(ns=Collected(t.output))",
    "no items": "with ParallelFor([]): t = number()\n    total(ns=Collected(t.output))",
    "None in an artifact's metadata": "importer('gs://a/b', Dataset, metadata={'k': None})",
    "": "with ParallelFor(['a']) as letter: word(text=f'{letter} {count}')",
}


@pytest.mark.parametrize("message", WARNINGS)
def test_what_no_yaml_can_avoid_is_a_warning_at_the_users_line(message, module, tmp_path):
    text = f"{COMPONENTS}    {WARNINGS[message]}\n@pipeline\ndef outer(parts: list[Dataset]):\n"
    source = module(text + "    flow(items=[], parts=parts, title='', count=1)", name="steps")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compiler.Compiler().compile(source.outer, tmp_path / "flow.yaml")
    place = f"steps.py:{COMPONENTS.count(chr(10)) + 1}: "
    found = [place in str(w.message) and message in str(w.message) for w in caught]
    assert found == [True] * bool(message)


def test_an_untyped_lists_items_take_the_type_of_their_input(module, tmp_path):
    source = module(f"{COMPONENTS}    with ParallelFor(items) as n: number(n=n)")
    loop = compiled(source.flow, tmp_path / "flow.yaml")[0]["components"]["comp-for-loop-1"]
    item = loop["inputDefinitions"]["parameters"]["pipelinechannel--items-loop-item"]
    assert item == {"parameterType": "NUMBER_INTEGER"}


def test_the_runs_id_in_longer_text_comes_through_an_input_of_its_own(module, tmp_path):
    source = module(f"{COMPONENTS}    word(text='models/' + dsl.PIPELINE_JOB_ID_PLACEHOLDER)")
    task = compiled(source.flow, tmp_path / "flow.yaml")[0]["root"]["dag"]["tasks"]["word"]
    given = {n: p["runtimeValue"]["constant"] for n, p in task["inputs"]["parameters"].items()}
    (helper,) = given.keys() - {"text"}
    assert given["text"] == "models/{{$.inputs.parameters['" + helper + "']}}"
    assert given[helper] == dsl.PIPELINE_JOB_ID_PLACEHOLDER


@pytest.mark.parametrize("method", ["upper()", "lower()", "replace('_', '-')", "format()"])
def test_a_string_method_on_an_f_string_is_refused(method, module):
    with pytest.raises(DefinitionError, match="do that inside a component"):
        module(f"{COMPONENTS}    word(text=f'run {{title}}'.{method})")


def test_a_nested_pipeline_may_use_the_outer_workspace(module, tmp_path):
    source = module(f"""{PRELUDE}
@pipeline
def inner(): importer("gs://a/b", Dataset, download_to_workspace=True)
@pipeline(pipeline_config=PipelineConfig(workspace=WorkspaceConfig(size="1Gi")))
def outer(): inner()
@pipeline
def bare(): inner()
""")
    assert len(compiled(source.outer, tmp_path / "flow.yaml")) == 2
    with pytest.raises(DefinitionError, match="uses the workspace"):
        compiled(source.bare, tmp_path / "flow.yaml")


def test_the_compiler_is_also_where_kfp_has_it():
    from component_sdk.compiler import compiler as inner

    assert inner.Compiler is compiler.Compiler


def test_a_container_is_limited_as_a_whole(tmp_path):
    @dsl.container_component
    def load():
        return dsl.ContainerSpec("alpine", ["echo"], ["a" * 70_000, "b" * 70_000])

    with pytest.raises(DefinitionError, match="the limit is 128 KiB"):
        compiled(load, tmp_path / "flow.yaml")


def test_metadata_and_final_status_are_as_a_backend_takes_and_gives_them(module, backend):
    source = module(f"""{PRELUDE}
@component
def step(status: PipelineTaskFinalStatus, roc: Output[ClassificationMetrics]) -> str:
    roc.log_roc_curve([0], [0], [float("inf")])
    roc.metadata["seed"] = None
    return status.state
""")
    output = backend.run(source.step, {"status": {"state": "COMPLETE", "error": {}}})
    assert output["parameterValues"] == {"Output": "SUCCEEDED"}
    assert list(output["artifacts"]["roc"]["artifacts"][0]["metadata"]) == ["confidenceMetrics"]


def test_the_pods_shell_expands_a_variable_in_an_index_url_and_nothing_else(module, tmp_path):
    options = "packages_to_install=['a$B'], pip_index_urls=['file:///$TOKEN/`id` ${TOKEN}']"
    spec = module(f"{PRELUDE}@component({options})\ndef step(): pass").step.pipeline_spec
    script = spec["deploymentSpec"]["executors"]["exec-step"]["container"]["command"][2]
    (line,) = (line for line in script.splitlines() if "--index-url" in line)
    shell = ["/bin/sh", "-c", f"printf '%s\\n' {line}"]
    words = subprocess.check_output(shell, env={"TOKEN": "abc"}, text=True).splitlines()
    assert words[-2:] == ["file:///abc/`id` abc", "a$B"]


def test_a_secret_never_reaches_the_yaml(module, backend, monkeypatch, tmp_path):
    monkeypatch.setenv("SERVICE_TOKEN", "made-up-token")
    head = f"{PRELUDE}from os import environ as env\nread = env.get\n"
    step = "@component\ndef step() -> str: return TOKEN\n"
    source = module(head + "TOKEN = read('SERVICE_TOKEN')\n" + step)
    assert "made-up-token" not in json.dumps(source.step.pipeline_spec)
    theirs = backend.run(source.step, env={"SERVICE_TOKEN": "theirs"})
    assert theirs["parameterValues"] == {"Output": "theirs"}
    source = module(
        head + "def make(TOKEN):\n" + "    " + step.replace("\n", "\n    ") + "return step"
    )
    with pytest.raises(DefinitionError, match=r"secret of \$SERVICE_TOKEN, in 'TOKEN'"):
        compiled(source.make(os.environ["SERVICE_TOKEN"]), tmp_path / "flow.yaml")


def test_a_hundred_small_components_are_at_most_four_times_kfps_size(module, tmp_path):
    kfp = pytest.importorskip("kfp")
    steps = "".join(
        f"@component(base_image='python:3.11')\ndef step_{n}(x: int) -> int: return x + {n}\n"
        for n in range(100)
    )
    text = f"{PRELUDE}{steps}@pipeline\ndef flow(x: int):\n"
    text += "".join(f"    x = step_{n}(x=x).output\n" for n in range(100))
    ours = compiled(module(text).flow, tmp_path / "ours.yaml")
    parse_strictly(ours)
    source = module(text.replace("component_sdk", "kfp"))
    theirs = compiled(source.flow, tmp_path / "theirs.yaml", kfp.compiler)
    assert len(json.dumps(ours)) <= 4 * len(json.dumps(theirs))


FEATURES = ["annotated", "typed", "containers", "objects", "tuple", "artifacts", "paths", "async"]
FEATURES += ["any-artifact", "returned-artifacts", "backend", "custom-path", "dsl", "get_uri"]


@pytest.mark.parametrize("seed", range(6))
def test_a_trimmed_executor_defines_every_name_that_it_reads(seed):
    needs = frozenset(random.Random(seed).sample(FEATURES, 2 * seed))
    for name, text in json.loads(zlib.decompress(base64.b64decode(_trimmed(needs)))):
        read, assigned = global_names(text)
        imported = {
            a.name.partition(".")[0] for a in ast.walk(ast.parse(text)) if isinstance(a, ast.alias)
        }
        assert read - assigned - imported - set(dir(builtins)) <= {"__annotations__"}, name


def test_the_executor_has_no_quotes_inside_an_f_strings_braces():
    # From Python 3.12 `ast.unparse` writes those in a way that an older image cannot read.
    for name, text in runtime_sources().items():
        fields = [n.value for n in ast.walk(ast.parse(text)) if isinstance(n, ast.FormattedValue)]
        assert not [field for field in map(ast.unparse, fields) if "'" in field], name
