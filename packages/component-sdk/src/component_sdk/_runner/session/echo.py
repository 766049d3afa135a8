"""Copies running tasks' logs to this process's standard error, as they grow."""

import codecs
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from component_sdk._runner.model.records import TaskRecord


def terminal_width() -> int | None:
    """None when standard error is no terminal."""
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError, AttributeError):
        return None


@dataclass
class _Log:
    record: TaskRecord
    position: int = 0
    decoder: codecs.IncrementalDecoder = field(
        default_factory=lambda: codecs.getincrementaldecoder("utf-8")("replace")
    )


class Echo:
    """While one task's line is unfinished, as a progress bar's is, the others' output waits."""

    def __init__(self) -> None:
        self._logs: dict[Path, _Log] = {}
        self._speaker: Path | None = None

    def __call__(self, running: list[TaskRecord]) -> None:
        for record in running:
            if record.log is not None and record.log not in self._logs:
                self._logs[record.log] = _Log(record)
        for path in sorted(self._logs, key=lambda path: path != self._speaker):
            if self._speaker in (None, path):
                self._copy(path, self._logs[path])

    def _copy(self, path: Path, log: _Log) -> None:
        try:
            with open(path, "rb") as file:
                file.seek(log.position)
                data = file.read()
        except OSError:
            data = b""
        log.position += len(data)
        text = log.decoder.decode(data)
        if log.record.error is not None:
            # The run's own error shows it.
            text = text.removesuffix(log.record.error.in_full)
        if text:
            self._speaker = None if text.endswith("\n") else path
        if log.record.state != "running":
            del self._logs[path]
            text += "\n" if self._speaker else ""
            self._speaker = None
        if text:
            print(text, end="", file=sys.stderr, flush=True)
