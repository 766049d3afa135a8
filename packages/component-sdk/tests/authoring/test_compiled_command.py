"""A component's own command, under `python -I -S`, on what a backend would give it."""

import dataclasses
import enum
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal, NamedTuple, Optional

import pytest
from authoring_helpers import PRELUDE, compiled

from component_sdk import DefinitionError, SpecError, components, dsl
from component_sdk._ir.command import read_program
from component_sdk.dsl import Dataset, Input, InputPath, Metrics, Model, Output, OutputPath


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Layer:
    width: int
    dropout: float = 0


@dataclasses.dataclass
class Network:
    layers: list[Layer]
    colour: Colour
    seed: int | None = None


class Table(dsl.Artifact):
    schema_title = "mine.Table"

    def rows(self):
        return Path(self.path).read_text().split()


def test_doubles_become_the_annotated_types(backend):
    @dsl.component
    def show(
        a: int,
        b: float,
        c: list[int],
        d: dict[int, list[float]],
        e: tuple[int, str],
        f: Network,
        g: Literal[1, 2],
        h: list[int | str | None],
        unset: Optional[int] = None,  # noqa: UP045
        default: int = 7,
    ) -> str:
        return repr([a, b, c, d, e, f, g, h, unset, default])

    network = {"layers": [{"width": 8, "dropout": 1}], "colour": "red"}
    given = {"a": 3, "b": 2, "c": [1, "2"], "d": {"1": [1]}, "e": [1, "x"], "f": network, "g": 2}
    expected = [3, 2.0, [1, 2], {1: [1.0]}, (1, "x"), Network([Layer(8, 1.0)], Colour.RED), 2]
    assert backend.value(show, **given, h=[1, "1", None]) == repr(
        [*expected, [1, "1", None], None, 7]
    )


@pytest.mark.parametrize("text", ["", "$(rm -rf x) `y` $$ 'python3'", "é\n\\n%41", "3", "null"])
def test_text_is_only_data(backend, text):
    @dsl.component
    def echo(text: str = "default") -> str:
        return text

    assert backend.value(echo, text=text) == text


def test_artifacts_of_every_style(backend, tmp_path):
    class Outputs(NamedTuple):
        count: int
        made: Dataset
        nothing: int | None
        layer: Layer

    @dsl.component
    def everything(
        table: Input[Table],
        bare: dsl.Artifact,
        many: list[Dataset],
        none: list[Dataset],
        path: InputPath("Dataset"),
        number: InputPath(int),
        model: Output[Model],
        metrics: Output[Metrics],
        folder: OutputPath(),
        flag: OutputPath(bool),
        sizes: OutputPath(list),
        absent: Input[Dataset] = None,
    ) -> Outputs:
        assert (absent, none, type(bare), len(many)) == (None, [], Model, 2)
        Path(model.path).write_text(Path(path).read_text() + Path(number).read_text())
        model.framework = table.metadata["by"]
        metrics.log_metric("rows", len(table.rows()))
        Path(folder).mkdir()
        Path(flag).write_text(str(False))
        Path(sizes).write_text("[1, 2]")
        made = Dataset(uri=dsl.get_uri("other"), metadata={"a": (1,), "b": {1: 2}})
        Path(made.path).write_text("made")
        return Outputs(0, made, None, Layer(1))

    (tmp_path / "in").write_text("a b c")
    one = {"uri": str(tmp_path / "in"), "metadata": {"by": "me"}}
    typed = {**one, "type": {"schemaTitle": "system.Model"}}
    given = {"table": [one], "bare": [typed], "many": [one, one], "path": [one]}
    output = backend.run(everything, {"number": 0.5}, given)
    assert output["parameterValues"] == {
        "count": 0,
        "nothing": None,
        "layer": {"width": 1, "dropout": 0.0},
        "flag": False,
        "sizes": [1, 2],
    }
    made = {name: entry["artifacts"][0] for name, entry in output["artifacts"].items()}
    assert Path(made["model"]["uri"]).read_text() == "a b c0.5"
    assert Path(made["made"]["uri"]).read_text() == "made"
    assert Path(made["folder"]["uri"]).is_dir()
    assert {name: artifact["metadata"] for name, artifact in made.items()} == {
        "model": {"framework": "me"},
        "metrics": {"rows": 3},
        "folder": {},
        "made": {"a": [1], "b": {"1": 2}},
    }


def test_a_path_that_was_set_is_copied_into_place(backend):
    @dsl.component
    def elsewhere(model: Output[Model]):
        (dsl.checkpoint_dir() / "weights").write_text("1")
        model.set_path(str(dsl.checkpoint_dir()))

    environment = {"COMPONENT_SDK_CHECKPOINT_DIR": str(backend.folder / "kept")}
    (artifact,) = backend.run(elsewhere, env=environment)["artifacts"]["model"]["artifacts"]
    assert Path(artifact["uri"], "weights").read_text() == "1"
    assert (backend.folder / "kept" / "weights").exists()


def test_what_the_backend_fills_in(backend):
    @dsl.component
    async def last(status: dsl.PipelineTaskFinalStatus, config: dsl.TaskConfig) -> list:
        return [dataclasses.astuple(status), config.node_selector]

    status = {"state": "FAILED", "pipelineJobResourceName": "job", "pipelineTaskName": "task"}
    status["error"] = {"code": 9, "message": "no"}
    result = backend.value(last, status=status, config={"nodeSelector": {"a": "b"}})
    assert result == [["FAILED", "job", "task", 9, "no"], {"a": "b"}]


def test_the_names_of_dsl_and_typing_need_no_import(backend, module):
    source = module("""
        from component_sdk.dsl import component

        @component
        def bare() -> list:
            import component_sdk.dsl as inner
            from component_sdk.dsl import Dataset as Data
            pair = NamedTuple("Pair", [("a", List[int])])([1])
            assert Data is Dataset is dsl.Dataset is inner.Dataset
            uris = ["gs://b/x", "s3://b/x", "minio://b/x"]
            return [pair.a, *(Model(uri=uri).path for uri in uris), PIPELINE_JOB_NAME_PLACEHOLDER]
    """)
    paths = ["/gcs/b/x", "/s3/b/x", "/minio/b/x"]
    assert backend.value(source.bare) == [[1], *paths, "{{$.pipeline_job_name}}"]


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        ("int", "'1'", "must be int, but is the str '1'"),
        ("int", "True", "must be int"),
        ("int", "2.0", "must be int"),
        ("str", "None", "must be str, but is None"),
        ("list[int]", "[1, 'a']", "'Output'[1] must be int"),
        ("dict", "{1: 2}", "keys must be text"),
        ("list", "[{1}]", "JSON cannot hold"),
        ("float", "float('nan')", "NaN"),
        ("Model", "Dataset()", "must be a Model"),
        ("NamedTuple('O', a=int, b=int)", "(1,)", "must return the fields ['a', 'b']"),
        ("None", "1", "no return annotation"),
    ],
)
def test_a_wrong_result_fails_the_task(backend, module, annotation, value, message):
    text = f"from typing import *\n@component\ndef wrong() -> {annotation}:\n    return {value}\n"
    assert message in backend.error(module(PRELUDE + text).wrong)


def test_a_wrong_input_fails_the_task(backend):
    @dsl.component
    def choose(mode: Literal["a", "b"] = "a", layer: Layer | None = None):
        pass

    assert "'mode' is 'c', not one of ['a', 'b']" in backend.error(choose, mode="c")
    assert "does not fit Layer" in backend.error(choose, layer={"depth": 1})


def test_a_traceback_has_the_users_file_and_lines(backend, module):
    text = "\n\ndef helper():\n    return 1 / 0\n\n@component\ndef fails():\n    helper()\n"
    error = backend.error(module(PRELUDE + text, name="mine").fails)
    assert 'File "mine.py", line 10, in fails\n    helper()' in error
    assert 'File "mine.py", line 6, in helper\n    return 1 / 0' in error


def test_the_command_holds_nothing_that_a_backend_or_kubernetes_replaces(backend):
    @dsl.component
    def awkward() -> str:
        return "{{$}} {{{$.inputs}}} $(HOME) $$ %7B %24 100% " + f"{{{1}}}"

    assert backend.value(awkward) == "{{$}} {{{$.inputs}}} $(HOME) $$ %7B %24 100% {1}"
    command = awkward.pipeline_spec["deploymentSpec"]["executors"]["exec-awkward"]["container"]
    assert not any("{{" in word or "$" in word for word in command["command"])


def test_packages_are_installed_with_each_word_quoted(backend, tmp_path):
    packages = ["a>=1,<2", "b[c]; python_version > '3'", 'd" ; touch ran `touch ran`']
    urls = ["https://one.example/a b", "https://two.example/simple"]

    @dsl.component(
        packages_to_install=packages,
        pip_index_urls=urls,
        pip_trusted_hosts=["one.example"],
        kfp_package_path="./own.whl",
    )
    def needs() -> int:
        return 1

    # A Python that notes what pip is asked for, and installs nothing.
    python = tmp_path / "python3"
    python.write_text(
        f'#!/bin/sh\n[ "$2" = pip ] || exec {sys.executable} -I -S "$@"\n'
        'printf "%s\\n" "$@" > asked\n'
    )
    python.chmod(0o755)
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    assert backend.run(needs, env={"PATH": str(tmp_path)})["parameterValues"] == {"Output": 1}
    assert (backend.folder / "asked").read_text().splitlines()[5:] == [
        *("--index-url", urls[0], "--extra-index-url", urls[1], "--trusted-host", "one.example"),
        *packages,
        "./own.whl",
    ]
    assert (len(packages), len(urls)) == (3, 2)
    assert not (backend.folder / "ran").exists()


def test_the_executor_runs_on_python_3_9(backend, module):
    python = shutil.which("python3.9")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("needs python3.9 on the PATH")
    text = """
from typing import *
import dataclasses
@dataclasses.dataclass
class Settings:
    sizes: List[int]
@component(embedded_artifact_path=__file__)
def old(
    settings: Settings, status: PipelineTaskFinalStatus, metrics: Output[Metrics],
    own: EmbeddedInput[Dataset], size: OutputPath(int), data: Optional[Input[Dataset]] = None,
) -> NamedTuple("Outputs", total=float, made=Model):
    open(size, "w").write("1")
    return sum(settings.sizes), Model(uri=get_uri())
"""
    step = module(PRELUDE + text).old
    output = backend.run(step, {"settings": {"sizes": [1, 2]}}, python=[python, "-I", "-S"])
    assert output["parameterValues"] == {"total": 3.0, "size": 1}


def test_an_embedded_folder_and_file(backend, tmp_path):
    assets = tmp_path / "assets"
    (assets / "deep").mkdir(parents=True)
    (assets / "deep" / "words.txt").write_text("one")
    (assets / "shipped.py").write_text("TWO = 'two'")

    @dsl.component(embedded_artifact_path=assets)
    def of_folder(folder: dsl.EmbeddedInput[Dataset]) -> str:
        import shipped

        return Path(folder.path, "deep", "words.txt").read_text() + shipped.TWO

    @dsl.component(embedded_artifact_path=assets / "shipped.py")
    def of_file(file: dsl.EmbeddedInput[Dataset]) -> str:
        return Path(file.path).read_text()

    before = of_folder.pipeline_spec
    os.utime(assets / "shipped.py", (1e9, 1e9))
    assert of_folder.pipeline_spec == before
    assert (backend.value(of_folder), backend.value(of_file)) == ("onetwo", "TWO = 'two'")


def test_an_argument_past_the_limit_fails_at_compile_time(module, tmp_path):
    text = f"WORDS = {'x' * 140_000!r}\n@component\ndef large() -> int:\n    return len(WORDS)\n"
    with pytest.raises(DefinitionError, match=r"big\.py: .*'large'.*128 KiB"):
        compiled(module(PRELUDE + text, name="big").large, tmp_path / "large.yaml")
    assert not (tmp_path / "large.yaml").exists()


def test_the_first_format_of_a_program_stays_readable(backend):
    component = components.load_component_from_file(Path(__file__).parent / "format_1.yaml")
    (executor,) = component.pipeline_spec["deploymentSpec"]["executors"].values()
    command = executor["container"]["command"]
    program = read_program(command)
    assert (program.function, program.module, program.file) == ("scale", "first", "first.py")
    assert "return f'${{{n * FACTOR}}}'" in program.source
    assert backend.value(component, n=2) == "${6}"
    with pytest.raises(SpecError, match="newer component-sdk"):
        read_program([command[-1].replace('"format": 1', '"format": 2')])


def test_metrics_are_logged_as_kfp_logs_them():
    theirs = pytest.importorskip("kfp.dsl").ClassificationMetrics()
    ours, sliced = dsl.ClassificationMetrics(), dsl.SlicedClassificationMetrics()
    for metrics in (ours, theirs):
        metrics.log_roc_curve([0.1, 0.2], [0.3, 0.4], [0.5, 0.6])
        metrics.log_confusion_matrix(["a", "b"], [[1, 2], [3, 4]])
        metrics.log_confusion_matrix_cell("b", "a", 9)
    assert json.dumps(ours.metadata) == json.dumps(theirs.metadata)
    sliced.load_roc_readings("all", [[0.5], [0.3], [0.1]])
    sliced.log_roc_reading("all", 0.6, 0.4, 0.2)
    sliced.load_confusion_matrix("all", ["a", "b"], [[1, 2], [0, 0]])
    sliced.log_confusion_matrix_row("all", "b", [0, 4])
    sliced.log_confusion_matrix_cell("all", "b", "a", 9)
    expected = [{"slice": "all", "sliceClassificationMetrics": theirs.metadata}]
    assert sliced.metadata == {"evaluationSlices": expected}
