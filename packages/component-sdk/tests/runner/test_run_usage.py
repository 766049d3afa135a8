"""The files, folders, libraries and variables that a task used are conditions of its result."""

import os
import shutil
import time
from pathlib import Path

import pytest
from runner_helpers import Project, failure, ran

import component_sdk
from component_sdk import ArgumentError, dsl
from component_sdk._runner.disk import usage

# The function's body; a file, with what it holds before and after; the two results.
EDITS = {
    "a file by a relative path": ("return open('project/n.txt').read()", "n.txt", "1", "2", "12"),
    "a file that was missing": (
        "try: return open(HERE + '/n.txt').read()\n    except OSError: return '0'",
        *("n.txt", None, "2", "02"),
    ),
    "a file that it only looked for": (
        "return str(int(os.path.exists(HERE + '/n.txt')))",
        *("n.txt", None, "", "01"),
    ),
    "a folder's names": (
        "return str(len(glob.glob(HERE + '/*.txt')))",
        *("n.txt", None, "", "01"),
    ),
    "package data": (
        "return pkgutil.get_data('rules', 'n.txt').decode()",
        *("rules/n.txt", "1", "2", "12"),
    ),
    "a new plugin": (
        "return str(len(list(pkgutil.iter_modules([HERE + '/rules']))))",
        *("rules/long.py", None, "", "01"),
    ),
    "a script that it starts": (
        "return subprocess.check_output(['sh', HERE + '/n.sh'], text=True)",
        *("n.sh", "printf 1", "printf 2", "12"),
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_to_what_a_task_read_runs_it_again(project, case):
    body, name, before, after, results = EDITS[case]
    head = "import glob, os, pkgutil, subprocess\nHERE = os.path.dirname(__file__)\n"
    project.write("flow.py", f"{head}@dsl.component\ndef flow() -> str:\n    {body}")
    project.write("rules/__init__.py", "")
    if before is not None:
        project.write(name, before)
    assert project.run().outputs["Output"] == results[0]
    if before is not None:
        project.write(name, before)  # the same bytes
    assert ran(project.run()) == []
    project.write(name, after)
    assert project.run().outputs["Output"] == results[1]


def test_a_tasks_own_files_and_a_librarys_cache_do_not_count(local_project, monkeypatch, tmp_path):
    library = "import os\ndef load():\n    return open(os.environ['HF_HOME'] + '/refs').read()"
    monkeypatch.syspath_prepend(local_project.write("site-packages/hub.py", library).parent)
    refs = local_project.write("hub/refs", "a")
    monkeypatch.setenv("HF_HOME", str(refs.parent))
    local_project.write(
        "flow.py",
        """
        @dsl.component
        def flow():
            import hub, importlib.metadata, os, pathlib, subprocess, tempfile, traceback
            hub.load(), traceback.format_stack(), list(importlib.metadata.distributions())
            subprocess.run(["true"], env={**os.environ, "A": "1"})
            (dsl.checkpoint_dir() / "step").write_text("1")
            (dsl.checkpoint_dir() / "step").read_text()
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run(["touch", folder + "/made"])
                pathlib.Path(folder, "made").read_text(), os.listdir(folder)
            try:
                open("download").read()
            except OSError:
                open("download", "w").write("bytes")
        """,
    )
    monkeypatch.setenv("UNRELATED", "1")
    local_project.run()
    refs.write_text("b")
    monkeypatch.setenv("UNRELATED", "2")
    local_project.write("notes.txt", "")
    local_project.edit("flow.py", "@dsl", "# a comment\n@dsl")
    assert ran(local_project.run()) == []


def test_a_file_that_a_parameter_names_counts_though_no_open_is_seen(go):
    @dsl.component
    def read(path: str) -> str:
        return os.popen(f"cat {path}").read()

    for text in "ab":
        Path("rows").write_text(text)
        assert go(read, {"path": "rows"}).outputs["Output"] == text


def test_a_copy_of_the_project_uses_its_own_files(local_project, monkeypatch, tmp_path):
    body = "import sys; sys.path.insert(0, 'lib'); import scoring; return scoring.BONUS"
    local_project.write("flow.py", f"@dsl.component\ndef flow() -> int:\n    {body}")
    local_project.write("lib/scoring.py", "BONUS = 1")
    monkeypatch.chdir(local_project.folder)
    assert local_project.run().outputs["Output"] == 1
    copy = Project(tmp_path / "copy", local_project.root)
    shutil.copytree(local_project.folder, copy.folder, dirs_exist_ok=True)
    copy.write("lib/scoring.py", "BONUS = 20")
    monkeypatch.chdir(copy.folder)
    assert copy.run().outputs["Output"] == 20


def test_a_library_imported_by_name_counts_by_its_release(local_project, monkeypatch):
    body = "import importlib; return importlib.import_module(name).SIZE"
    local_project.write("flow.py", f"@dsl.component\ndef flow(name: str) -> int:\n    {body}")
    site = local_project.folder / "site-packages"
    monkeypatch.syspath_prepend(site)
    for size in (1, 22):
        shutil.rmtree(site, ignore_errors=True)
        local_project.write(site / "splitter.py", f"SIZE = {size}")
        local_project.write(site / f"splitter-{size}.dist-info/RECORD", "splitter.py,,\n")
        assert local_project.run({"name": "splitter"}).outputs["Output"] == size


def test_a_variable_that_a_library_reads_for_a_modules_constant(local_project, monkeypatch):
    local_project.write("places.py", "import os\nSTAGE = dict(os.environ)['STAGE']")
    body = "import places; return places.STAGE"
    local_project.write("flow.py", f"@dsl.component\ndef flow() -> str:\n    {body}")
    for stage in ("test", "live"):
        monkeypatch.setenv("STAGE", stage)
        assert local_project.run().outputs["Output"] == stage


def test_past_the_first_files_a_stamp_stands_for_the_contents(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "_MAX_FILES_HASHED", 1)
    files = [tmp_path / name for name in "ab"]
    for file in files:
        file.write_text("old")
    monkeypatch.setattr(time, "time_ns", lambda: 0)  # so that neither is too new for a stamp
    taker = usage.FileFingerprints()
    taken = [taker.take(str(file)) for file in files]
    assert [len(fingerprint.split()) for fingerprint in taken] == [2, 1]
    assert all(map(usage.file_matches, files, taken))
    for file in files:
        os.utime(file, (1, 1))
    assert list(map(usage.file_matches, files, taken)) == [True, False]


@dsl.component(checkpoint_ignores=["processes"])
def train(rate: float, processes: int):
    with open(dsl.checkpoint_dir() / "steps", "a+") as file:
        file.write(Path("data").read_text())
        file.seek(0)
        raise RuntimeError(file.read())


def test_a_checkpoint_outlasts_an_ignored_input_but_no_other_change(go):
    def steps(rate, processes):
        return (
            failure(go, train, {"rate": rate, "processes": processes}).run.failed[0].error.message
        )

    Path("data").write_text("a")
    assert [steps(1, 1), steps(1, 2), steps(2, 2)] == ["a", "aa", "a"]
    Path("data").write_text("b")
    assert steps(1, 1) == "b"
    with pytest.raises(component_sdk.DefinitionError, match="checkpoint_ignores names 'n'"):
        dsl.component(train.python_func, checkpoint_ignores=["n"])


def test_rerun_runs_the_named_tasks_and_takes_the_rest_from_the_cache(project):
    project.write(
        "flow.py",
        """
        @dsl.component
        def add_one(n: int) -> int:
            return n + 1

        @dsl.pipeline
        def flow():
            with dsl.ParallelFor([1, 2]) as n:
                add_one(n=add_one(n=n).output)
        """,
    )
    project.run()
    assert ran(project.run(rerun="add_one")) == ["add-one[0]", "add-one[1]"]
    assert "1 ran, 3 cached" in project.command("run", "flow.py", "--rerun", "add-one-2[1]")[0]
    with pytest.raises(ArgumentError, match="no task 'add' to run again; its tasks are add-one"):
        project.run(rerun=["add"])
