"""Stopping a save at each of its steps. As a script, by SIGKILL, each in a folder of its own."""

import contextlib
import itertools
import os
import signal
import sys
from pathlib import Path
from unittest import mock

import onnx_io

LAYOUTS = {
    "inline": {"external_data": False},
    "external": {"external_data": True},
    "shards": {"shard_size": 45_000},
    "fixed": {"external_data": "weights.bin"},
}

SYSTEM_CALLS = ("open", "chmod", "fsync", "link", "replace", "unlink")


@contextlib.contextmanager
def before_each_step(interfere, os_calls):
    """A step is one of those calls, or a write, which the yielded progress function hears of."""
    steps = itertools.count()

    def counted(function):
        def call(*arguments, **options):
            interfere(next(steps))
            return function(*arguments, **options)

        return call

    with mock.patch.multiple(os, **{name: counted(getattr(os, name)) for name in os_calls}):
        yield counted(lambda written, total: None)


def fail_at_step(step, fail, os_calls):
    return before_each_step(lambda number: number == step and fail(), os_calls)


def save_until_killed(step, source, path, layout):
    """Whether the save, in a child process, came to its end."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0
    model, calls = onnx_io.load(source), SYSTEM_CALLS[1:]
    with fail_at_step(step, lambda: os.kill(os.getpid(), signal.SIGKILL), calls) as progress:
        onnx_io.save(model, path, progress=progress, **layout)
    return os._exit(0)


if __name__ == "__main__":
    old, new, root = sys.argv[1:]
    os.fsync = lambda descriptor: None  # still a step, but a kill loses nothing that it saves
    for before, after in itertools.product(LAYOUTS, repeat=2):
        for step in itertools.count():
            path = Path(root, f"{before}-{after}-{step:03}", "m.onnx")
            path.parent.mkdir()
            onnx_io.save(onnx_io.load(old), path, **LAYOUTS[before])
            if save_until_killed(step, new, path, LAYOUTS[after]):
                break
