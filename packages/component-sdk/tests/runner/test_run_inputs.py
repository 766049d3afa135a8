"""A task cannot change an upstream artifact or an imported file."""

from pathlib import Path

import pytest
from runner_helpers import failure

FLOW = """
import os, shutil, sqlite3, subprocess
from pathlib import Path

@dsl.component
def flow(statement: str, folder: dsl.Input[dsl.Dataset], out: dsl.Output[dsl.Dataset]):
    names = dict(os=os, shutil=shutil, sqlite3=sqlite3, subprocess=subprocess, Path=Path)
    exec(statement, names, dict(folder=folder.path, file=folder.path + "/rows.db", out=out.path))
"""
CHANGES = [
    "open(file, 'a').write('more')",
    "shutil.move(folder, out)",
    "shutil.rmtree(os.path.dirname(folder))",
    "Path(folder, 'new').touch()",
    "os.symlink(file, out); open(out, 'w')",
    "os.chdir(folder); os.remove('rows.db')",
    "subprocess.run(['gzip', file])",
    "os.system(f'echo more >> {file}')",
    "subprocess.run('echo more > rows.db', shell=True, cwd=folder)",
    "sqlite3.connect(file).executescript('CREATE TABLE t (a)')",
]


@pytest.fixture
def folder(project):
    project.write("flow.py", FLOW)
    return project.write("data/corpus/rows.db", "").parent


def test_a_change_fails_the_task_and_the_users_files_stay(project, folder):
    for statement in CHANGES:
        error = failure(project.run, {"statement": statement, "folder": folder})
        assert "the input 'folder'" in str(error), statement
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"rows.db": b""}


def test_reading_copying_and_linking_are_free(project, folder):
    statement = (
        "shutil.copytree(folder, out); os.symlink(file, out + '/link'); os.remove(out + '/link');"
        "subprocess.run(['cat', file]); os.makedirs(folder, exist_ok=True)"
    )
    out = Path(project.run({"statement": statement, "folder": folder}).outputs["out"].path)
    assert [path.name for path in out.iterdir()] == ["rows.db"]
    assert sorted(path.name for path in out.parents[1].iterdir()) == ["attempt-1", "log.txt"]


def test_an_upstream_artifact_changed_unseen_is_never_passed_on(project):
    project.write(
        "flow.py",
        """
        import ctypes
        from pathlib import Path

        @dsl.component
        def make(data: dsl.Output[dsl.Dataset]):
            Path(data.path).write_text("rows")

        @dsl.component
        def cut(data: dsl.Input[dsl.Dataset]):
            ctypes.CDLL(None).truncate(data.path.encode(), 1)

        @dsl.pipeline
        def flow():
            cut(data=make().output)
        """,
    )
    assert "the input 'data' was changed after it was made" in str(failure(project.run))


def test_an_imported_file_keeps_its_name(project):
    project.write("flow.py", "@dsl.component\ndef flow(a: dsl.Dataset) -> str: return a.path")
    file = project.write("train.tsv.gz", "")
    assert project.run({"a": file}).outputs["Output"] == str(file)
