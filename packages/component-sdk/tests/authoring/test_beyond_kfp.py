"""Pipelines that kfp refuses or compiles wrongly parse strictly, and give the right result."""

import dataclasses
import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Literal, NamedTuple

import pytest
from authoring_helpers import compiled, parse_strictly

import component_sdk
from component_sdk import dsl, kubernetes


@pytest.fixture
def result(tmp_path):
    """Runs a pipeline from its compiled file."""

    def run(pipeline, **arguments):
        path = tmp_path / "pipeline.yaml"
        documents = compiled(pipeline, path)
        assert "{{channel" not in path.read_text()
        if importlib.util.find_spec("kfp"):
            parse_strictly(documents)
        return component_sdk.run(path, arguments, root=tmp_path / "store").outputs["Output"]

    return run


@dataclasses.dataclass
class Settings:
    name: str
    rate: float
    mode: Literal["a", "b"] = "a"


@dsl.component
def echo(text: str) -> str:
    return text


@dsl.component
def gather(values: list) -> list:
    return values


@pytest.mark.parametrize("given", ["constants", "untyped", "typed"])
def test_a_condition_on_a_field_has_the_fields_type(given, result):
    items = [{"name": "a", "rate": 10}, {"name": "b", "rate": 2.5}, {"name": "c", "rate": 2}]

    @dsl.pipeline
    def pipeline(untyped: list = items, typed: list[Settings] = items) -> list:
        with (
            dsl.ParallelFor(
                {"constants": items, "untyped": untyped, "typed": typed}[given]
            ) as item,
            dsl.If(item.rate > 2),
            dsl.ParallelFor(["!"]) as mark,
            dsl.If(item["name"] != "z"),
        ):
            task = echo(text=f"{item.name}{mark}")
        return dsl.Collected(task.output)

    assert result(pipeline) == [["a!"], ["b!"]]


def test_untyped_items_compare_as_numbers(result):
    @dsl.pipeline
    def pipeline(values: list) -> list:
        with dsl.ParallelFor(values) as item:
            with dsl.If(item == 1):
                task = echo(text="one")
            with dsl.Elif(item > 2):
                pass
        return dsl.Collected(task.output)

    @dsl.pipeline
    def ordered(values: list) -> list:
        with dsl.ParallelFor(values) as item, dsl.If(item > 2):
            task = echo(text=f"{item}")
        return dsl.Collected(task.output)

    assert result(pipeline, values=[1, 10, 1]) == ["one", "one"]
    assert result(ordered, values=[1, 10, 2.5]) == ["10", "2.5"]


def test_nested_loops_over_one_list_and_a_loop_over_what_was_collected(result):
    @dsl.pipeline
    def pipeline(letters: list[str]) -> list:
        with dsl.ParallelFor(letters) as first:
            with dsl.ParallelFor(letters) as second:
                pair = echo(text=f"{first}{second}")
            with dsl.ParallelFor(dsl.Collected(pair.output)) as both:
                again = echo(text=both)
        with dsl.ParallelFor([]) as nothing:
            never = echo(text=nothing)
        everything = dsl.Collected(again.output)
        gather(values=everything).after(gather(values=dsl.Collected(never.output)))
        return gather(values=everything).output

    assert result(pipeline, letters=["a", "b"]) == [["aa", "ab"], ["ba", "bb"]]


def test_an_importers_uri_can_be_an_f_string(result, tmp_path):
    @dsl.component
    def read(data: dsl.Dataset) -> str:
        return Path(data.path).read_text()

    @dsl.pipeline
    def pipeline(folder: str) -> str:
        return read(data=dsl.importer(f"{folder}/words.txt", dsl.Dataset).output).output

    (tmp_path / "words.txt").write_text("found")
    assert result(pipeline, folder=str(tmp_path)) == "found"


def test_values_that_kfp_refuses(result):
    @dsl.component
    def show(
        rate: float, whole: float, mapping: dict, settings: Settings, n: int | None = 5
    ) -> str:
        return repr([rate, whole, mapping, settings, n])

    @dsl.pipeline
    def pipeline(count: int = 2**53 + 1, small: int = 2, name: str = "x") -> str:
        mapping = {"a": None, "b": (count,)}
        return show(rate=1, whole=small, mapping=mapping, settings=Settings(name, 1), n=None).output

    expected = [1.0, 2.0, {"a": None, "b": [2**53 + 1]}, Settings("x", 1.0), None]
    assert result(pipeline) == repr(expected)


def test_what_follows_an_elif_can_be_returned_and_a_flag_is_a_condition(result):
    class Outputs(NamedTuple):
        Output: str

    @dsl.pipeline
    def pipeline(flag: bool) -> Outputs:
        with dsl.If(flag):
            echo(text="never")
        with dsl.Elif(flag == 1):
            echo(text="never")
        with dsl.If(flag):
            yes = echo(text="yes")
        with dsl.Else():
            no = echo(text="no")
        return (echo(text=f"{dsl.OneOf(yes.output, no.output)}!").output,)

    assert (result(pipeline, flag=True), result(pipeline, flag=False)) == ("yes!", "no!")


def test_settings_stay_with_their_task_when_nested_names_collide():
    @dsl.pipeline
    def inner():
        kubernetes.set_timeout(echo(text="limited"), 7)
        echo(text="free")

    @dsl.pipeline
    def outer():
        echo(text="free")
        inner()
        inner()

    spec, platform = outer.pipeline_spec, outer.platform_spec
    limited = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    tasks = [
        task
        for part in spec["components"].values()
        for task in part.get("dag", {}).get("tasks", {}).values()
    ]
    assert len(tasks) == 4
    for task in tasks:
        label = spec["components"][task["componentRef"]["name"]]["executorLabel"]
        text = task["inputs"]["parameters"]["text"]["runtimeValue"]["constant"]
        assert (label in limited) == (text == "limited")


def test_output_component_file(tmp_path):
    with pytest.warns(DeprecationWarning, match="output_component_file"):

        @dsl.component(output_component_file=tmp_path / "step.yaml")
        def step() -> str:
            return LATER

    assert component_sdk.run(tmp_path / "step.yaml", root=tmp_path).outputs == {"Output": "later"}


LATER = "later"


def test_importing_loads_no_heavy_library():
    script = (
        "import sys; from component_sdk import Client, compiler, components, dsl, kubernetes\n"
        "assert not {'typer', 'rich', 'httpx', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
