"""Values arrive exactly, and only the pipeline's own text is expanded."""

import dataclasses
import math
import random
from pathlib import Path
from typing import Literal, NamedTuple, Optional

import pytest
from runner_helpers import failure, states

import component_sdk
from component_sdk import compiler, dsl

HOSTILE_TEXT = [
    "",
    "python3 -c 'print(1)'; $(touch x) `id` \"q\" \\",
    "{{$}} {{$.pipeline_job_name}} {{$.inputs.parameters['text']}}",
    "null",
    '{"Concat": ["a"]}',
    "é😀\r\n\x00\udc80",
    "x" * 200_000,
]


@dsl.component
def echo_text(text: str) -> str:
    return text


@dsl.component
def echo_int(number: int) -> int:
    return number


@dsl.component
def echo_list(items: list) -> list:
    return items


@dsl.component
def echo_dict(table: dict) -> dict:
    return table


@dsl.component
def type_of(number: float) -> str:
    return repr(number)


def test_text_is_data_in_arguments_outputs_loop_items_and_f_strings(go):
    @dsl.pipeline
    def flow(texts: list[str]) -> list[str]:
        with dsl.ParallelFor(texts) as text:
            first = echo_text(text=text)
            second = echo_text(text=f"<{first.output}>")
        return dsl.Collected(second.output)

    outputs = go(flow, {"texts": HOSTILE_TEXT}).outputs
    assert outputs == {"Output": [f"<{text}>" for text in HOSTILE_TEXT]}


def test_numbers_keep_their_type_and_size_even_through_the_cache(go):
    @dsl.pipeline
    def flow(items: list) -> list:
        return echo_list(items=echo_list(items=items).output).output

    items = [0, 1, 1.0, -0.0, False, True, None, "", 2**53 + 1, 1e300, math.inf, {"a": None}]
    for state in ("ran", "cached"):
        run = go(flow, {"items": [*items, 10**5000]})
        assert repr(run.outputs["Output"][:-1]) == repr(items)
        assert run.outputs["Output"][-1] == 10**5000
        assert states(run)["echo-list"] == state


def test_random_nested_values_come_back_unchanged(go):
    generator = random.Random(0)

    def value(depth):
        kinds = [
            lambda: generator.getrandbits(generator.choice([1, 53, 64, 200])),
            lambda: generator.choice([generator.random(), float(generator.randrange(9))]),
            lambda: generator.choice([None, True, False, *HOSTILE_TEXT[:-1]]),
            lambda: [value(depth - 1) for _ in range(generator.randrange(4))],
            lambda: {key: value(depth - 1) for key in generator.sample(HOSTILE_TEXT[:-1], 2)},
        ]
        return generator.choice(kinds if depth else kinds[:3])()

    @dsl.pipeline
    def flow(tables: list[dict]) -> list[dict]:
        with dsl.ParallelFor(tables) as table:
            task = echo_dict(table=table)
        return dsl.Collected(task.output)

    tables = [{"z": value(3), "a": value(3)} for _ in range(25)]
    assert repr(go(flow, {"tables": tables}).outputs["Output"]) == repr(tables)


def test_constants_are_exact_from_the_function_and_from_its_yaml(go, tmp_path):
    class Outputs(NamedTuple):
        big: int
        items: list
        one: str

    @dsl.pipeline
    def flow() -> Outputs:
        return Outputs(
            echo_int(number=2**53 + 1).output,
            echo_list(items=[1, 2.0, None]).output,
            type_of(number=1).output,
        )

    compiler.Compiler().compile(flow, str(tmp_path / "flow.yaml"))
    for target in (flow, tmp_path / "flow.yaml"):
        outputs = go(target, cache=False).outputs
        assert (outputs["big"], repr(outputs["items"])) == (2**53 + 1, "[1, 2.0, None]")
        assert outputs["one"] == "1.0"


def test_f_strings_and_inputs_inside_constants(go):
    @dsl.component
    def show(text: str, table: dict, words: list[str]) -> str:
        return repr((text, table, words))

    @dsl.pipeline
    def flow(n: int, rate: float, flag: bool, name: str) -> str:
        text = f"{n} {rate} {flag} {name}"
        return show(text=text, table={"n": n, "of": f"{name}!"}, words=["-n", f"{n}"]).output

    run = go(flow, {"n": 0, "rate": 2, "flag": False, "name": "a"})
    assert run.outputs["Output"] == repr(("0 2.0 false a", {"n": 0, "of": "a!"}, ["-n", "0"]))


def test_placeholders_in_constants_are_expanded(go, root):
    @dsl.pipeline
    def flow() -> list:
        names = [
            dsl.PIPELINE_JOB_ID_PLACEHOLDER,
            f"in {dsl.PIPELINE_TASK_NAME_PLACEHOLDER}",
            dsl.PIPELINE_ROOT_PLACEHOLDER,
            "{{$.unheard_of}}",
        ]
        return echo_list(items=names).output

    for run in (go(flow), go(flow)):
        assert run.outputs["Output"] == [run.id, "in echo-list", str(root), "{{$.unheard_of}}"]


def test_unset_and_none_inputs(go):
    @dsl.component
    def show(a: Optional[int], b: Optional[int] = None, c: Optional[int] = 5) -> str:  # noqa: UP045
        return repr((a, b, c))

    @dsl.pipeline
    def flow(x: Optional[int] = None) -> str:  # noqa: UP045
        return show(a=x, b=x, c=x).output

    assert go(flow).outputs["Output"] == "(None, None, 5)"
    assert go(flow, {"x": None}).outputs["Output"] == "(None, None, None)"
    assert go(flow, {"x": 0}).outputs["Output"] == "(0, 0, 0)"


def test_a_none_that_the_annotation_rules_out_leaves_the_pipelines_default(root):
    @dsl.component
    def count(epochs: int = 10) -> int:
        return epochs

    @dsl.pipeline
    def flow(epochs: int = 3) -> int:
        return count(epochs=epochs).output

    assert component_sdk.run(flow, {"epochs": None}, root=root).outputs == {"Output": 3}


@dataclasses.dataclass
class Shape:
    width: int
    scale: float


def test_dataclass_literal_and_path_arguments(go):
    @dsl.component
    def show(shape: Shape, mode: Literal["a", "b"], where: str) -> str:
        return f"{shape.width!r} {shape.scale!r} {mode} {where}"

    run = go(show, {"shape": Shape(2, 1), "mode": "b", "where": Path("x")})
    assert run.outputs == {"Output": "2 1.0 b x"}


def test_arguments_are_checked_by_their_annotations(root):
    @dsl.component
    def show(labels: dict[int, str], shape: Shape | None = None, data: dsl.Dataset = None) -> str:
        return repr(labels)

    def run(**arguments):
        return component_sdk.run(show, {"labels": {0: "cat"}} | arguments, root=root)

    assert run().outputs == {"Output": "{0: 'cat'}"}
    with pytest.raises(component_sdk.ArgumentError, match="'shape' of 'show' does not fit Shape"):
        run(shape={"widht": 1, "scale": 1})
    with pytest.raises(component_sdk.ArgumentError, match=r"'data' of 'show': .* is empty"):
        run(data="")


def test_a_returned_value_of_the_wrong_type_fails_its_task(go):
    @dsl.component
    def liar() -> int:
        return "3"

    (task,) = failure(go, liar).run.failed
    assert task.name == "liar"
    assert "must be int" in task.error.message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a value for 'number'"),
        ({"number": None}, "needs a value for 'number'"),
        ({"numbr": 1}, "did you mean 'number'"),
        ({"number": "1"}, "must be int, but is the str"),
        ({"number": True}, "must be int, but is the bool"),
        ({"number": 1.5}, "must be int, but is the float"),
        ({"number": object()}, "JSON cannot hold"),
        ([1], "must be a dict"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_runs(root, arguments, message):
    with pytest.raises(component_sdk.ArgumentError, match=message):
        component_sdk.run(echo_int, arguments, root=root)
    assert not list(root.glob("runs/*"))


def test_artifacts_as_arguments_and_outputs(go, tmp_path):
    @dsl.component
    def shout(
        source: dsl.Input[dsl.Dataset],
        loud: dsl.Output[dsl.Model],
        scores: dsl.Output[dsl.Metrics],
        size: dsl.OutputPath(int),
    ):
        text = Path(source.path).read_text()
        Path(loud.path).write_text(text.upper())
        scores.log_metric("letters", len(text))
        Path(size).write_text(str(len(text)))

    (tmp_path / "in.txt").write_text("abc")
    first = go(shout, {"source": "in.txt"}).outputs
    assert isinstance(first["loud"], dsl.Model)
    assert Path(first["loud"].path).read_text() == "ABC"
    assert (first["scores"].metadata, first["size"]) == ({"letters": 3}, 3)
    assert go(shout, {"source": dsl.Dataset(uri=first["loud"].uri)}).outputs["size"] == 3


@dataclasses.dataclass
class Batch:
    size: int
    devices: int
    note: str = dataclasses.field(init=False, default="")

    def __post_init__(self):
        self.size *= self.devices


def test_a_dataclass_is_adjusted_once_and_arrives_as_it_was_left(go):
    @dsl.component
    def plan(batch: Batch) -> Batch:
        batch.note = "planned"
        return batch

    @dsl.component
    def show(batch: Batch) -> str:
        return f"{batch.size} {batch.note}"

    @dsl.pipeline
    def flow(batch: Batch) -> str:
        return show(batch=plan(batch=batch).output).output

    for batch in (Batch(8, 2), {"size": 8, "devices": 2}):
        assert go(flow, {"batch": batch}).outputs == {"Output": "16 planned"}


def test_a_models_secret_is_refused_and_not_masked(root):
    pydantic = pytest.importorskip("pydantic")

    class Login(pydantic.BaseModel):
        password: pydantic.SecretStr

    @dsl.component
    def use(login: Login):
        pass

    with pytest.raises(component_sdk.ArgumentError, match="password would arrive as another"):
        component_sdk.run(use, {"login": Login(password="made-up")}, root=root)


def test_an_embedded_file_is_read_when_the_component_is_made(go):
    def reader(text):
        Path("note").write_text(text)

        @dsl.component(embedded_artifact_path="note")
        def read(note: dsl.EmbeddedInput[dsl.Dataset]) -> str:
            return Path(note.path).read_text()

        return read

    readers = [reader("first"), reader("second")]
    Path("note").unlink()
    assert [go(read).outputs["Output"] for read in readers] == ["first", "second"]


def test_collected_of_a_branch_is_a_list_of_one_or_none(go):
    @dsl.component
    def double(n: int) -> int:
        return 2 * n

    @dsl.pipeline
    def flow(n: int) -> list[int]:
        with dsl.If(n > 0):
            task = double(n=n)
        return dsl.Collected(task.output)

    assert [go(flow, {"n": n}).outputs["Output"] for n in (3, 0)] == [[6], []]
