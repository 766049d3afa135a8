"""The store's format, its errors, and collecting its garbage."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from runner_helpers import failure, ran

import component_sdk
from component_sdk import dsl
from component_sdk._runner.storage.cleanup import collect
from component_sdk._runner.storage.history import read_log, read_run
from component_sdk._runner.storage.store import Store

VERSION_1 = Path(__file__).parent / "store-v1"


@dsl.component
def save(text: str, out: dsl.Output[dsl.Dataset]):
    (dsl.checkpoint_dir() / "mark").touch()
    Path(out.path).write_text(text)
    assert text


def run_save(root, text):
    return component_sdk.run(save, {"text": text}, root=root)


def gc(root, **options):
    with Store(root, create=False) as store:
        return collect(store, **{"dry_run": False} | options)


def test_a_store_of_format_1_opens_whole(root):
    shutil.copytree(VERSION_1, root)
    with Store(root, create=False) as store:
        stored = read_run(store, "latest")
    assert (stored.run.state, stored.arguments.parameters) == ("failed", {"n": 2**53 + 1})
    write, divide = stored.tasks
    assert (write.record.state, read_log(write.record)) == ("cached", "writing\n")
    (artifact,) = write.outputs.artifacts["out"]
    assert Path(artifact.uri).read_text() == "9007199254740993"
    assert artifact.metadata == {"digits": 16}
    assert divide.record.error.type == "ZeroDivisionError"
    assert ran(run_save(root, "a")) == ["save"]
    assert len(gc(root, keep=1).runs) == 1
    assert Path(artifact.uri).exists()


def test_a_moved_store_still_serves(root, tmp_path):
    run_save(root, "a")
    moved = root.rename(tmp_path / "moved ü")
    run = run_save(moved, "a")
    assert ran(run) == []
    assert moved in Path(run.outputs["out"].path).parents


def test_a_newer_or_damaged_store_or_a_wrong_root_is_one_clear_error(root, tmp_path):
    run_save(root, "a")
    database = root / "component-sdk.sqlite"
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(component_sdk.Error, match="store format 2"):
        run_save(root, "a")
    database.write_bytes(b"not a database" * 100)
    with pytest.raises(component_sdk.Error, match=f"cannot use {database}"):
        run_save(root, "a")
    with pytest.raises(component_sdk.Error, match="as a run store: Not a directory"):
        run_save(database, "a")
    with pytest.raises(component_sdk.Error, match="must be a local folder"):
        run_save("gs://bucket", "a")


def test_gc_keeps_what_the_remaining_runs_use(root):
    used, unused = (Path(run_save(root, text).outputs["out"].path) for text in "ab")
    failure(run_save, root, "")
    run_save(root, "a")
    assert gc(root, keep=0, older_than=3600).runs == []
    planned = gc(root, keep=1, dry_run=True)
    assert (len(planned.runs), unused.exists()) == (3, True)
    assert gc(root, keep=2).size > 0
    assert (used.exists(), unused.exists()) == (True, False)
    assert list(root.glob("checkpoints/*/mark"))
    gc(root, keep=1)
    assert not list(root.glob("checkpoints/*"))
    assert [ran(run_save(root, text)) for text in "ab"] == [[], ["save"]]


def test_gc_touches_nothing_of_the_users(root):
    theirs = [root / "runs/experiment-1", root / "checkpoints/best.pt"]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.touch()
    run_save(root, "a")
    gc(root, keep=0)
    assert sorted(root.glob("*/*")) == sorted(theirs)


def test_gc_waits_for_no_run_and_harms_none(local_project):
    local_project.write(
        "flow.py",
        """
        @dsl.component
        def flow() -> str:
            import subprocess, sys
            command = [sys.executable, "-m", "component_sdk", "gc", "--keep", "0"]
            return subprocess.run(command, capture_output=True, text=True).stderr
        """,
    )
    run = json.loads(local_project.command("run", "flow.py", "--json")[0])
    assert f"run {run['id']} is in progress" in run["outputs"]["Output"]
