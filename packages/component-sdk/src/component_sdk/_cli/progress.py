"""A run's live state on the terminal."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from component_sdk._runner.model.formatting import duration, tally
from component_sdk._runner.model.records import Run, TaskRecord
from component_sdk._runner.session.loop import Watcher
from component_sdk._runner.storage.history import read_log

_REDRAW_SECONDS = 0.1
_TASKS_SHOWN = 8


@contextlib.contextmanager
def live_progress() -> Iterator[Watcher]:
    """Redrawn by the run's own loop: a thread here would keep the workers from being forked."""
    drawn = 0.0
    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def watch(run: Run, running: list[TaskRecord]) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > _REDRAW_SECONDS:
                live.update(_picture(run, running), refresh=True)
                drawn = time.monotonic()

        yield watch


def _picture(run: Run, running: list[TaskRecord]) -> Text:
    now = time.time()
    text = Text(no_wrap=True, overflow="ellipsis")
    text.append(run.name, "bold")
    text.append(f"  {tally(Counter(t.state for t in run.tasks))}  {duration(now - run.started)}")
    for task in running[:_TASKS_SHOWN]:
        text.append(f"\n  {task.name}", "cyan")
        text.append(f"  {duration(now - (task.started or now))}  ")
        text.append(read_log(task, 2048).rstrip().rpartition("\n")[2], "dim")
    return text
