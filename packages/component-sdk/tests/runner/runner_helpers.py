"""What the runner's tests share."""

import os
import runpy
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from command_line import invoke

import component_sdk

PATIENCE_SECONDS = 90


def states(run):
    return {task.name: task.state for task in run.tasks}


def ran(run):
    return sorted(task.name for task in run.tasks if task.state == "ran")


def failure(call, *arguments, **options):
    with pytest.raises(component_sdk.RunFailed) as caught:
        call(*arguments, **options)
    return caught.value


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def is_alive(pid):
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not status.exists() or status.read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False


class Project:
    """A user's folder with a `flow.py`, run in this process or through the command."""

    def __init__(self, folder, root):
        self.folder, self.root, self.dask = folder, root, None
        self._started = []
        folder.mkdir()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        header = "from component_sdk import dsl\n" if name == "flow.py" else ""
        path.write_text(header + textwrap.dedent(text), encoding="utf-8")
        return path

    def edit(self, name, old, new):
        """Keeps the file's times, so that only its contents show the edit."""
        path = self.folder / name
        before, text = path.stat(), path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def load(self, name="flow"):
        return runpy.run_path(str(self.folder / "flow.py"), run_name="flow")[name]

    def run(self, arguments=None, **options):
        options = {"root": self.root, "dask": self.dask, "workers": 2} | options
        return component_sdk.run(self.load(), arguments, **options)

    def start(self, *words, python=sys.executable, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [python, "-m", "component_sdk", *self._words(words)],
            cwd=self.folder,
            env=os.environ | {"COMPONENT_SDK_ROOT": str(self.root)},
            encoding="utf-8",
            **pipes | options,
        )
        self._started.append(process)
        return process

    def _words(self, words):
        on_dask = words[0] == "run" and self.dask
        return [*map(str, words), *(["--dask", self.dask.scheduler.address] if on_dask else [])]

    def command(self, *words, status=0):
        done = invoke(self._words(words), self.folder, COMPONENT_SDK_ROOT=str(self.root))
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout, done.stderr

    def command_in_new_process(self, *words, status=0, **options):
        process = self.start(*words, **options)
        out, error = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, out + error
        return out, error

    def script(self, *words, python=sys.executable):
        result = subprocess.run([python, *words], cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def close(self):
        for process in self._started:
            with process:
                process.kill()
