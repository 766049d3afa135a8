"""The cache serves a result exactly when nothing that made it has changed."""

import os
import shutil
from pathlib import Path

import pytest
from runner_helpers import failure, ran, states

from component_sdk import dsl

CHAIN = """
from pathlib import Path

SUFFIX = "!"

def tidy(text):
    return text.strip()

@dsl.component
def write(text: str, out: dsl.Output[dsl.Dataset]):
    Path(out.path).write_text(tidy(text))

@dsl.component
def read(source: dsl.Input[dsl.Dataset]) -> str:
    return Path(source.path).read_text() + SUFFIX

@dsl.pipeline
def flow(text: str = " a ") -> str:
    return read(source=write(text=text).outputs["out"]).output
"""

IMPORTS = """
@dsl.component
def direct() -> int:
    from tools.first import value
    return value()

@dsl.component
def by_name(name: str) -> int:
    import importlib
    return importlib.import_module("tools." + name).VALUE

@dsl.pipeline
def flow():
    by_name(name="third").after(direct())
"""


def outputs(run):
    return [task.outputs["Output"] for task in run.tasks]


def test_an_edit_reruns_what_it_touches_and_stops_at_the_same_bytes(project):
    project.write("flow.py", CHAIN)
    assert ran(project.run()) == ["read", "write"]
    project.edit("flow.py", "def tidy", "# A comment moves every line.\n\ndef tidy")
    assert ran(project.run()) == []
    project.edit("flow.py", '"!"', '"?"')
    run = project.run()
    assert (ran(run), run.outputs["Output"]) == (["read"], "a?")
    project.edit("flow.py", "strip()", "strip(' ')")
    assert ran(project.run()) == ["write"]
    run = project.run({"text": "a"})
    assert (ran(run), run.tasks[0].reason) == (["write"], "the input 'text' changed")
    assert ran(project.run({"text": "b"})) == ["read", "write"]
    assert ran(project.run(cache=False)) == ["read", "write"]


def test_only_the_modules_that_a_task_reaches_count(project):
    project.write("flow.py", IMPORTS)
    project.write("tools/__init__.py", "")
    project.write(
        "tools/first.py", "def value():\n    from . import second\n    return second.VALUE"
    )
    for name in ("second", "third", "unused"):
        project.write(f"tools/{name}.py", "VALUE = 1")
    assert outputs(project.run(workers=1)) == [1, 1]
    project.edit("tools/unused.py", "1", "2")
    assert ran(project.run()) == []
    project.edit("tools/second.py", "1", "2")
    run = project.run()
    assert (ran(run), outputs(run)) == (["direct"], [2, 1])
    assert run.tasks[0].reason == "the module 'tools.second' changed"
    project.edit("tools/third.py", "1", "3")
    run = project.run()
    assert (ran(run), outputs(run)) == (["by-name"], [2, 3])
    project.edit("tools/second.py", "2", "1")
    run = project.run()
    assert (ran(run), outputs(run)) == ([], [1, 3])


def test_an_edit_counts_though_the_caller_has_the_old_module_and_its_pyc(project):
    project.write("helper.py", "VALUE = 1")
    project.write(
        "flow.py", "import helper\n@dsl.component\ndef flow() -> int: return helper.VALUE"
    )
    project.write(
        "script.py",
        """
        import os, pathlib, py_compile, sys, component_sdk, flow

        py_compile.compile("helper.py")
        options = {"dask": sys.argv[1] or None}
        print(component_sdk.run(flow.flow, **options).outputs["Output"])
        before = os.stat("helper.py")
        pathlib.Path("helper.py").write_text("VALUE = 2")
        os.utime("helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
        print(component_sdk.run(flow.flow, **options).outputs["Output"])
        """,
    )
    assert (
        project.script("script.py", project.dask.scheduler.address if project.dask else "")
        == "1\n2\n"
    )


def test_a_module_loaded_by_path_or_written_later_counts(project):
    plugin = project.write("elsewhere/plugin.py", "VALUE = 1")
    project.write(
        "flow.py",
        """
        @dsl.component
        def flow(path: str) -> int:
            import importlib.util
            spec = importlib.util.spec_from_file_location("plugin", path)
            plugin = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(plugin)
            try:
                from local_settings import EXTRA
            except ImportError:
                EXTRA = 0
            return plugin.VALUE + EXTRA
        """,
    )
    assert outputs(project.run({"path": plugin})) == [1]
    assert ran(project.run({"path": plugin})) == []
    project.edit("elsewhere/plugin.py", "1", "2")
    assert outputs(project.run({"path": plugin})) == [2]
    project.write("local_settings.py", "EXTRA = 10")
    assert outputs(project.run({"path": plugin})) == [12]


@pytest.mark.parametrize("registers", [False, True])
def test_each_task_has_the_users_modules_afresh(project, registers):
    once = "import json\nassert not hasattr(json, 'taken')\njson.taken = True\n"
    project.write("counter.py", f"{once if registers else ''}calls = []")
    project.write(
        "flow.py",
        """
        @dsl.component
        def count(item: int) -> int:
            import counter
            counter.calls.append(item)
            return len(counter.calls)

        @dsl.pipeline
        def flow():
            with dsl.ParallelFor([1, 2, 3, 4]) as item:
                count(item=item)
        """,
    )
    assert outputs(project.run(workers=1)) == [1, 1, 1, 1]


def test_embedded_files_count_by_their_contents(project):
    project.write("assets/packed.py", "VALUE = 1")
    project.write(
        "flow.py",
        f"""
        @dsl.component(embedded_artifact_path="{project.folder}/assets")
        def flow() -> list:
            import packed
            return [packed.VALUE, packed.__file__]
        """,
    )
    value, file = project.run().outputs["Output"]
    assert (value, os.path.exists(file), ran(project.run())) == (1, False, [])
    project.edit("assets/packed.py", "1", "2")
    assert project.run().outputs["Output"][0] == 2


def test_a_variable_that_a_module_reads_on_import_counts(local_project, monkeypatch):
    project = local_project
    project.write("config.py", "import os\nclass Config:\n    rate = os.getenv('RATE', '1')")
    project.write(
        "flow.py",
        """
        import os

        @dsl.component
        def flow() -> str:
            from config import Config

            with open(dsl.checkpoint_dir() / "rates", "a") as file:
                file.write(Config.rate)
            assert not os.getenv("FAIL")
            return (dsl.checkpoint_dir() / "rates").read_text()
        """,
    )
    assert outputs(project.run()) == ["1"]
    monkeypatch.setenv("FAIL", "read by the function, so it costs no checkpoint")
    assert failure(project.run).run.tasks[0].reason == "the variable 'FAIL' changed"
    for rate in "23":
        monkeypatch.setenv("RATE", rate)
        assert failure(project.run).run.tasks[0].reason == "the variable 'RATE' changed"
    monkeypatch.delenv("FAIL")
    assert outputs(project.run()) == ["33"], "the checkpoint of the same rate, and of no other"


def test_a_constant_that_each_task_makes_again_counts_by_its_value(local_project):
    local_project.write(
        "flow.py",
        """
        import configparser, dataclasses, pathlib

        @dataclasses.dataclass
        class Settings:
            data: pathlib.Path

        parser = configparser.ConfigParser()
        parser.read("settings.ini")
        SETTINGS = Settings(pathlib.Path(parser["paths"]["data"]))

        @dsl.component
        def flow() -> str:
            return SETTINGS.data.name
        """,
    )
    for name, state in [("a", "ran"), ("a", "cached"), ("b", "ran")]:
        Path("settings.ini").write_text(f"[paths]\ndata = {name}")
        run = local_project.run()
        assert (outputs(run), run.tasks[0].state) == ([name], state)


def test_the_file_that_the_command_imported_counts(local_project):
    source = "@dsl.component(target_image='image')\ndef flow() -> int: return 1"
    local_project.write("flow.py", source)
    assert "Output = 1" in local_project.command_in_new_process("run", "flow.py")[0]
    local_project.edit("flow.py", "return 1", "return 2")
    assert "Output = 2" in local_project.command_in_new_process("run", "flow.py")[0]


def test_an_edited_module_empties_the_checkpoint(project):
    project.write("helper.py", "STEP = 'a'")
    project.write(
        "flow.py",
        """
        @dsl.component
        def flow():
            import os, helper
            with open(dsl.checkpoint_dir() / "steps", "a+") as file:
                file.write(helper.STEP)
                file.seek(0)
                print(file.read())
            os._exit(1)
        """,
    )

    def steps():
        return failure(project.run).run.tasks[0].log.read_text().split()[0]

    assert [steps(), steps()] == ["a", "aa"]
    project.edit("helper.py", "a", "b")
    assert steps() == "b"


@dsl.component
def gather(source: dsl.Input[dsl.Dataset]) -> str:
    path = Path(source.path)
    files = sorted(path.rglob("*.txt")) if path.is_dir() else [path]
    return " ".join(file.read_text() for file in files)


@dsl.pipeline
def imported(uri: str) -> str:
    return gather(source=dsl.importer(uri, dsl.Dataset).output).output


def test_an_imported_file_counts_by_its_contents(go, tmp_path):
    file = tmp_path / "data.txt"
    file.write_text("old")
    assert states(go(imported, {"uri": "data.txt"})) == {"importer": "imported", "gather": "ran"}
    file.write_text("old")
    assert ran(go(imported, {"uri": file.as_uri()})) == []
    before = file.stat()
    file.write_text("new")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert go(imported, {"uri": file}).outputs["Output"] == "new"
    file.unlink()
    assert f"there is no file or folder {file}" in str(failure(go, imported, {"uri": file}))


def test_an_imported_folder_counts_by_names_and_contents_without_the_store(go, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "deep/a.txt").write_text("a")
    assert ran(go(imported, {"uri": tmp_path})) == ["gather"]
    assert ran(go(imported, {"uri": tmp_path})) == []
    (tmp_path / "deep/a.txt").rename(tmp_path / "deep/b.txt")
    assert ran(go(imported, {"uri": tmp_path})) == ["gather"]


def test_a_result_that_names_its_input_path_follows_that_path(go, tmp_path):
    @dsl.component
    def where(source: dsl.Input[dsl.Dataset]) -> str:
        return source.path

    for folder in ("a", "b"):
        path = tmp_path / folder / "data.txt"
        path.parent.mkdir()
        path.write_text("same")
        assert go(where, {"source": path}).outputs["Output"] == str(path)


def test_a_result_is_not_kept_if_its_input_changed_meanwhile(go):
    @dsl.component
    def race(source: dsl.Input[dsl.Dataset]) -> str:
        os.system("test -e edit && printf edited > data")  # as the file's owner might
        return Path(source.path).read_text()

    Path("edit").touch()
    Path("data").write_text("first")
    assert go(race, {"source": "data"}).outputs["Output"] == "edited"
    Path("edit").unlink()
    Path("data").write_text("first")
    assert go(race, {"source": "data"}).outputs["Output"] == "first"


@dsl.component
def build(model: dsl.Output[dsl.Model], scores: dsl.Output[dsl.Metrics]):
    os.mkdir(model.path)
    Path(model.path, "weights").write_text("good")
    scores.log_metric("loss", 0.5)


DAMAGE = {
    "changed": lambda folder: (folder / "weights").write_text("evil"),
    "deleted": lambda folder: (folder / "weights").unlink(),
    "added": lambda folder: (folder / "extra").touch(),
    "all runs deleted": lambda folder: shutil.rmtree(folder.parents[3]),
}


def test_a_damaged_artifact_is_never_served(go):
    go(build)
    for name, damage in DAMAGE.items():
        cached = go(build)
        assert (ran(cached), cached.outputs["scores"].metadata) == ([], {"loss": 0.5})
        damage(Path(cached.outputs["model"].path))
        run = go(build)
        assert run.tasks[0].reason == "its stored output 'model' was changed or removed", name
        assert [file.read_text() for file in Path(run.outputs["model"].path).iterdir()] == ["good"]


def test_files_written_beside_an_output_count_as_part_of_it(go):
    @dsl.component
    def save(text: str, model: dsl.Output[dsl.Model]):
        Path(model.path + ".h5").write_text(text)

    @dsl.component
    def forward(model: dsl.Model) -> dsl.Model:
        return model

    @dsl.component
    def load(model: dsl.Input[dsl.Model]) -> str:
        return Path(model.path + ".h5").read_text()

    @dsl.pipeline
    def flow(text: str) -> str:
        return load(model=forward(model=save(text=text).output).output).output

    for text in "ab":
        run = go(flow, {"text": text})
        model = run.tasks[0].outputs["model"]
        assert run.outputs == go(load, {"model": model}).outputs == {"Output": text}
    assert ran(go(flow, {"text": "b"})) == []
    Path(model.path + ".h5").unlink()
    assert "save" in ran(go(flow, {"text": "b"}))


def test_equal_looking_values_settings_and_metadata_are_told_apart(go):
    @dsl.component
    def show(items: list, source: dsl.Input[dsl.Dataset]) -> str:
        return f"{items} {source.metadata} {os.environ['MODE']}"

    def shown(items, metadata, mode):
        @dsl.pipeline
        def flow() -> str:
            source = dsl.importer("gs://bucket/data", dsl.Dataset, metadata=metadata).output
            return show(items=items, source=source).set_env_variable("MODE", mode).output

        return go(flow).outputs["Output"]

    cases = [
        ([1], {}, "a"),
        ([1.0], {}, "a"),
        ([True], {}, "a"),
        ([1], {"k": "v"}, "a"),
        ([1], {}, "b"),
    ]
    for case in cases:
        assert shown(*case) == "{} {} {}".format(*case)


def test_equal_tasks_all_run_at_first_and_then_each_gets_its_own_result(go):
    @dsl.component
    def draw() -> str:
        return os.urandom(8).hex()

    @dsl.pipeline
    def flow() -> list[str]:
        with dsl.ParallelFor([1, 2, 3], parallelism=1):
            task = draw()
        return dsl.Collected(task.output)

    first, second = go(flow), go(flow)
    assert len(set(first.outputs["Output"])) == 3
    assert (second.outputs, ran(second)) == (first.outputs, [])


def test_a_task_or_a_nested_pipeline_can_turn_caching_off_and_an_exit_pipeline_does(go):
    @dsl.pipeline
    def inner():
        build()

    @dsl.pipeline
    def flow():
        build().set_caching_options(False)
        inner().set_caching_options(False)
        with dsl.ExitHandler(inner()):
            inner()

    go(flow)
    assert {task.name: (task.state, task.reason) for task in go(flow).tasks} == {
        "build": ("ran", "the task turns caching off"),
        "inner/build": ("ran", "'inner' turns caching off"),
        "inner-2/build": ("ran", "an exit task always runs"),
        "inner-3/build": ("cached", ""),
    }


def test_a_remote_output_counts_as_new_whenever_its_task_runs(go):
    @dsl.component
    def publish(version: int) -> dsl.Model:
        return dsl.Model(uri="hub://team/model")

    @dsl.component
    def fetch(model: dsl.Model):
        pass

    @dsl.pipeline
    def flow(version: int):
        fetch(model=publish(version=version).output)

    both = ["fetch", "publish"]
    assert [ran(go(flow, {"version": version})) for version in (1, 1, 2)] == [both, [], both]


def test_a_dry_run_says_what_would_run_and_why_and_writes_nothing(project, root):
    def plan():
        return [(task.state, task.reason) for task in project.run(dry_run=True).tasks]

    project.write("flow.py", CHAIN)
    assert plan() == [
        ("would run", "it has no earlier result"),
        ("may run", "it depends on 'write'"),
    ]
    assert not root.exists()
    project.run()
    project.edit("flow.py", '"!"', '"?"')
    assert plan() == [("cached", ""), ("would run", "the code changed")]
    assert len(list(root.glob("runs/*"))) == 1
