"""Each mistake gives one error that names the user's file, the line and the cause."""

import re
import textwrap

import pytest
from authoring_helpers import PRELUDE, compiled

from component_sdk import ArgumentError, DefinitionError, SpecError, dsl, kubernetes

STEPS = """
from typing import *
import collections, dataclasses
from component_sdk import kubernetes
@component
def word(text: str = "", mode: Literal["a", "b"] = "a") -> str: ...
@component
def number(n: int) -> int: ...
@component
def data(out: Output[Dataset], model: Input[Model] = None): ...
@component
def report(status: PipelineTaskFinalStatus): ...
@pipeline
def graph(): word()
"""

# The line at fault ends in `#!`.
SIGNATURES = {
    "def f(\n    a: int,\n    b,  #!\n): ...": "'b' has no type annotation",
    "def f(a: int,\n    m: Output[Model] = None): ...  #!": "output 'm' cannot have a default",
    "def f(p: OutputPath(str) = 'x'): ...  #!": "output 'p' cannot have a default",
    "def f(\n    Output: int): ...  #!": "name 'Output' is kept",
    "def f(n: int = 'a'): ...  #!": "default of 'n' must be int",
    "def f(d: Input[Dataset] = 'a'): ...  #!": "default of 'd' can only be None",
    "def f(m: Literal['a'] = 'b'): ...  #!": "default of 'm' is 'b', not one of",
    "def f(s: set): ...  #!": "'s' has the type set",
    "def f(u: int | str): ...  #!": "'u' has the type int | str",
    "def f(n: Output[int]): ...  #!": "'n' has int inside Input[] or Output[]",
    "def f(*rest: int): ...  #!": "'rest' is variadic",
    "def f(n: 'Missing'): ...  #!": "cannot evaluate the annotation of 'n'",
    "def f() -> List[Model]: ...  #!": "only a pipeline can give",
    "def f() -> collections.namedtuple('O', 'a'): ...  #!": "'a' has no type",
    "def f(a: Output[Model]) -> NamedTuple('O', a=int): ...  #!": "two outputs are named 'a'",
    "def f(a: EmbeddedInput[Dataset]): ...  #!": "needs embedded_artifact_path",
}
BODIES = {
    "number(n=s)  #!": "input 'n' of 'number' must be int, but 's' is str",
    "number(n=1.5)  #!": "input 'n' of 'number' must be int, but is the float 1.5",
    "number(n=True)  #!": "must be int, but is the bool True",
    "number(n=None)  #!": "must be int, but is None",
    "number(n=f'{n}')  #!": "must be int, but is a str",
    "word(mode='c')  #!": "not one of ['a', 'b']",
    "data(model=data().output)  #!": "must be system.Model, but 'data-out' is system.Dataset",
    "data(model='gs://x')  #!": "is an artifact",
    "word(text=word())  #!": "pass its .output",
    "word(text=f'{data().output}')  #!": "cannot go inside text",
    "word(text=f'{n:03d}')  #!": "cannot be formatted",
    "word(text=s + 'a')  #!": "cannot be computed with",
    "word('a')  #!": "keyword arguments only",
    "word(txt='a')  #!": "has no input 'txt'",
    "number()  #!": "missing the required inputs ['n']",
    "if n == 1: word()  #!": "use `with dsl.If(...)`",
    "if flag: word()  #!": "'flag' has no value until the pipeline runs, so it cannot be tested",
    "for item in items: word()  #!": "dsl.ParallelFor",
    "with If(True): word()  #!": "not True",
    "with If(items == 1): word()  #!": "'items' is a list",
    "with If(n == '1'): word()  #!": "cannot compare the int 'n' with a str",
    "with If(s == None): word()  #!": "not None",
    "with Else(): word()  #!": "must follow a dsl.If",
    "with If(n == 1): word()\nwith Else(): word()\nwith Else(): word()  #!": "must follow",
    "with If(n == 1): a = word()\nword(text=a.output)  #!": "dsl.OneOf",
    "with If(n == 1): a = word()\nword().after(a)  #!": "a branch that may not run",
    "with If(n == 1): a = word()\nwith Elif(n == 2): b = word()\nOneOf(a.output, b.output)  #!": (
        "that has a dsl.Else"
    ),
    "with If(n == 1): a = word()\nwith Else(): b = number(n=1)\nOneOf(a.output, b.output)  #!": (
        "one type, not int and str"
    ),
    "with ParallelFor(items): a = word()\nword(text=a.output)  #!": "dsl.Collected",
    "with ParallelFor(items) as item: word()\nword(text=item)  #!": "outside that loop",
    "Collected(word().output)  #!": "needs a task inside dsl.ParallelFor",
    "with ParallelFor(s): word()  #!": "needs a list, but 's' is a str",
    "with ParallelFor([s]): word()  #!": "must be a constant",
    "with ParallelFor(items, parallelism=-1): word()  #!": "parallelism",
    "with ParallelFor([{'a': 1}, {}]) as item: number(n=item.a)  #!": "has no field 'a'",
    "with ParallelFor([{'a': 1, 'b': 'x'}]) as item: number(n=item.b)  #!": "must be int",
    "with ExitHandler(word(text=word().output)): word()  #!": "cannot depend on other tasks",
    "with If(n == 1), ExitHandler(word()): word()  #!": "only at the top level",
    "with ExitHandler(word()): a = word()\nword().after(a)  #!": ".after(handler)",
    "report()  #!": "must be an exit task",
    "a = word(); a.after(word(text=a.output))  #!": "wait for each other",
    "number(n=number(n=1).output).ignore_upstream_failure()  #!": "a default for the input 'n'",
    "word().set_cpu_limit('two')  #!": "'500m'",
    "word().set_memory_limit('4GB')  #!": "'512Mi'",
    "word().set_accelerator_limit(-1)  #!": "whole number",
    "word().set_retry(1, '500ms')  #!": "'30s'",
    "word().set_env_variable('A', f'{s}')  #!": "must be a constant",
    "graph().set_cpu_limit('1')  #!": "applies to a single component",
    "kubernetes.set_timeout(graph(), 1)  #!": "applies to a single component",
    "kubernetes.add_pod_label(word(), 'a', s)  #!": "must be a constant",
    "kubernetes.add_toleration(word(), key=s)  #!": "must be a constant",
    "kubernetes.set_image_pull_policy(word(), 'always')  #!": "one of",
    "kubernetes.add_node_affinity_json(word(), {'nodeAffinity': {}})  #!": "no field",
    "word(text=WORKSPACE_PATH_PLACEHOLDER)  #!": "needs pipeline_config",
    "importer('a', 'Dataset')  #!": "artifact_class",
}
WHOLE = {
    "@pipeline\ndef p(): ...  #!": "calls no component",
    "@pipeline\ndef p():  #!\n    return word().output": "declares the outputs []",
    "@pipeline\ndef p() -> int:  #!\n    return word().output": "must be int",
    "@pipeline\ndef p() -> str:  #!\n    return word()": "use its .output",
    "@pipeline\ndef p(s: str) -> str:  #!\n    word()\n    return s": "an output of a task",
    "@pipeline(name='a' * 200)  #!\ndef p(): word()": "at most 128",
    "@component(packages_to_install='a')  #!\ndef p(): ...": "write ['a']",
    "@component('python:3')  #!\ndef p(): ...": "keyword options",
    "If(1)  #!": "a condition compares",
    "ParallelFor([1])  #!": "only inside a @dsl.pipeline",
    "@container_component\ndef p(d: Dataset): ...  #!": "must be Input[...]",
    "@container_component\ndef p(): return 1  #!": "must return a dsl.ContainerSpec",
    "@container_component  #!\ndef p(d: Input[Model]): return ContainerSpec('a', [d])": ".path",
    "@container_component  #!\ndef p(): return ContainerSpec('a', "
    "[IfPresentPlaceholder('x', '')])": "'x', which is no input",
}
_HEAD = "@pipeline\ndef p(s: str, n: int, items: list, flag: bool):\n"
MISTAKES = {
    **{f"@component\n{text}": message for text, message in SIGNATURES.items()},
    **{_HEAD + textwrap.indent(text, "    "): message for text, message in BODIES.items()},
    **WHOLE,
}


@pytest.mark.parametrize("text", MISTAKES, ids=MISTAKES.values())
def test_a_mistake(text, module, tmp_path):
    source = PRELUDE + STEPS + text
    line = source[: source.index("#!")].count("\n") + 1
    with pytest.raises(DefinitionError, match=re.escape(MISTAKES[text])) as caught:
        compiled(module(source, name="mine").p, tmp_path / "p.yaml")
    assert str(caught.value).startswith(f"{tmp_path / 'mine.py'}:{line}: ")


def test_kfps_annotations_are_refused(module):
    pytest.importorskip("kfp")
    with pytest.raises(DefinitionError, match="'m' is annotated with kfp's classes"):
        module(PRELUDE + "import kfp\n@component\ndef f(m: kfp.dsl.Output[Model]): ...")


def test_a_failed_compile_leaves_the_earlier_file(tmp_path):
    @dsl.component
    def step(limit: float = float("inf"), n: int = 1):
        pass

    path = tmp_path / "step.yaml"
    path.write_text("earlier")
    with pytest.raises(SpecError, match="inf"):
        compiled(step, path)
    with pytest.raises(ArgumentError, match="no input 'm'"):
        compiled(step, path, pipeline_parameters={"m": 1})
    with pytest.raises(ArgumentError, match="'n' of 'step' must be int"):
        compiled(step, path, pipeline_parameters={"n": "1"})
    with pytest.raises(SpecError, match=r"must end in \.yaml"):
        compiled(step, tmp_path / "step.txt")
    with pytest.raises(SpecError, match="cannot write"):
        compiled(kubernetes.DeletePVC, path / "inside.yaml")
    with pytest.raises(DefinitionError, match=r"needs @dsl\.pipeline"):
        compiled(step.python_func, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
