"""Conditions, loops, nested pipelines and what runs beside what."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from runner_helpers import PATIENCE_SECONDS, failure, states

from component_sdk import dsl


@dsl.component
def say(text: str) -> str:
    return text


@dsl.component
def add(a: int, b: int) -> int:
    return a + b


@dsl.component
def save(text: str, out: dsl.Output[dsl.Dataset]):
    Path(out.path).write_text(text)


@dsl.component
def read_all(files: dsl.Input[list[dsl.Dataset]]) -> list:
    return [Path(file.path).read_text() for file in files]


@dsl.pipeline
def classify(n: int, word: str = "") -> str:
    with dsl.If(n == 2**53 + 1):
        huge = say(text="huge")
    with dsl.Elif(word == 'it\'s "so" \\ 😀'):
        quoted = say(text="quoted")
    with dsl.Elif(n < -1):
        negative = say(text="negative")
    with dsl.Else():
        other = say(text="other")
    return dsl.OneOf(huge.output, quoted.output, negative.output, other.output)


@pytest.mark.parametrize(
    ("arguments", "branch"),
    [
        ({"n": 2**53 + 1}, "huge"),
        ({"n": 2**53}, "other"),
        ({"n": 0, "word": 'it\'s "so" \\ 😀'}, "quoted"),
        ({"n": -2}, "negative"),
    ],
)
def test_one_branch_runs(go, arguments, branch):
    run = go(classify, arguments)
    assert run.outputs == {"Output": branch}
    assert sorted(states(run).values()) == ["ran", "skipped", "skipped", "skipped"]


def test_one_of_artifacts(go):
    @dsl.pipeline
    def flow(flag: bool) -> dsl.Dataset:
        with dsl.If(flag == True):  # noqa: E712
            yes = save(text="yes")
        with dsl.Else():
            no = save(text="no")
        return dsl.OneOf(yes.outputs["out"], no.outputs["out"])

    assert Path(go(flow, {"flag": False}).outputs["Output"].path).read_text() == "no"


def test_collected_leaves_out_skipped_iterations(go):
    class Outputs(NamedTuple):
        sums: list[int]
        texts: list

    @dsl.pipeline
    def flow(items: list[dict]) -> Outputs:
        with dsl.ParallelFor(items) as item, dsl.If(item.n > 0):
            total = add(a=item.n, b=1)
            file = save(text=f"{item.word}!")
        texts = read_all(files=dsl.Collected(file.outputs["out"]))
        return Outputs(dsl.Collected(total.output), texts.output)

    items = [{"n": 2, "word": "a"}, {"n": 0, "word": "b"}, {"n": 1, "word": "c"}]
    run = go(flow, {"items": items})
    assert repr((run.outputs["sums"], run.outputs["texts"])) == "([3, 2], ['a!', 'c!'])"
    assert states(run)["add[1]"] == "skipped"
    assert go(flow, {"items": []}).outputs == {"sums": [], "texts": []}
    assert go(flow, {"items": items[1:2]}).outputs == {"sums": [], "texts": []}


def test_an_untyped_lists_items_compare_as_what_they_are(go):
    @dsl.pipeline
    def flow(items: list) -> list[str]:
        with dsl.ParallelFor(items) as item, dsl.If(item > 5):
            task = say(text=item)
        return dsl.Collected(task.output)

    assert go(flow, {"items": [4, 10, 5.5]}).outputs["Output"] == ["10", "5.5"]


def test_a_list_of_one_artifact_stays_a_list(go):
    @dsl.pipeline
    def flow() -> list[dsl.Dataset]:
        with dsl.ParallelFor(["a"]) as text:
            task = save(text=text)
        return dsl.Collected(task.outputs["out"])

    (artifact,) = go(flow).outputs["Output"]
    assert Path(artifact.path).read_text() == "a"


def test_a_loop_over_artifacts(go):
    @dsl.component
    def read(file: dsl.Input[dsl.Dataset]) -> str:
        return Path(file.path).read_text()

    @dsl.pipeline
    def flow(files: list[dsl.Dataset]) -> list[str]:
        with dsl.ParallelFor(files) as file:
            task = read(file=file)
        return dsl.Collected(task.output)

    for name in "ab":
        Path(name).write_text(name * 2)
    assert go(flow, {"files": ["b", "a"]}).outputs["Output"] == ["bb", "aa"]


def test_nested_loops_over_a_named_output_and_a_nested_pipeline(go):
    @dsl.component
    def ranges() -> NamedTuple("Outputs", [("tens", list[int]), ("unused", str)]):
        return [10, 20], ""

    @dsl.pipeline
    def inner(a: int, b: int, c: int = 100) -> int:
        return add(a=add(a=a, b=b).output, b=c).output

    @dsl.pipeline
    def flow() -> list[list[int]]:
        with dsl.ParallelFor(ranges().outputs["tens"]) as ten, dsl.ParallelFor([1, 2]) as one:
            task = inner(a=ten, b=one)
        return dsl.Collected(task.output)

    run = go(flow)
    assert run.outputs["Output"] == [[111, 112], [121, 122]]
    assert states(run)["inner[1][0]/add-2"] == "ran"


def test_iterations_run_at_once_and_are_collected_in_item_order(go, tmp_path):
    @dsl.component
    def meet(me: str, folder: str, patience: int) -> str:
        """The first ends only after the second has."""
        deadline = time.monotonic() + patience
        while me == "first" and not Path(folder, "third").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        Path(folder, me).touch()
        return me

    @dsl.pipeline
    def flow(folder: str) -> list[str]:
        with dsl.ParallelFor(["first", "second", "third"]) as me:
            task = meet(me=me, folder=folder, patience=PATIENCE_SECONDS)
        return dsl.Collected(task.output)

    assert go(flow, {"folder": tmp_path}).outputs["Output"] == ["first", "second", "third"]


@dsl.component
def alone(number: int):
    os.mkdir("busy")
    time.sleep(0.05)
    os.rmdir("busy")


@pytest.mark.parametrize(("parallelism", "workers"), [(1, 2), (0, 1)])
def test_parallelism_and_workers_are_limits(go, parallelism, workers):
    @dsl.pipeline
    def flow():
        with dsl.ParallelFor([1, 2, 3, 4], parallelism=parallelism) as number:
            alone(number=number)

    assert list(states(go(flow, workers=workers)).values()) == ["ran"] * 4


def test_after_orders_tasks_that_share_no_data(go):
    @dsl.pipeline
    def flow():
        alone(number=2).after(alone(number=1))

    first, second = go(flow).tasks
    assert first.finished <= second.started


def test_a_missing_field_or_a_bad_comparison_fails_with_its_cause(go):
    @dsl.pipeline
    def flow(items: list[dict]):
        with dsl.ParallelFor(items) as item, dsl.If(item.rate > 0.5):
            say(text="high")

    error = failure(go, flow, {"items": [{"other": 1}, {"rate": None}, {"rate": 0.7}]})
    assert "there is no 'rate'" in error.run.failed[0].error.message
    assert "'>' not supported" in error.run.failed[1].error.message
    assert states(error.run)["say[2]"] == "ran"
