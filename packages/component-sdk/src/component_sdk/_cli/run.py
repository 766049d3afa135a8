"""`component-sdk run`."""

import contextlib
import dataclasses
import enum
import json
import sys
from collections import Counter
from typing import Annotated

import typer

from component_sdk._cli.arguments import read_arguments
from component_sdk._cli.common import AsJson, Root, print_columns, print_json
from component_sdk._cli.targets import ArgumentsFile, Pairs, Target, load_target
from component_sdk._errors import RunFailed
from component_sdk._files.loading import load_ir
from component_sdk._ir.parameters import Inputs
from component_sdk._runner.model.formatting import duration, tally
from component_sdk._runner.model.records import Run
from component_sdk._runner.model.settings import Settings, resolve_root
from component_sdk._runner.session.loop import execute

_TASKS_LISTED = 40
_INTERRUPTED = 130


class Containers(enum.Enum):
    engine = "engine"
    host = "host"
    all = "all"


def run_command(
    target: Target,
    pairs: Pairs = None,
    arguments: ArgumentsFile = None,
    root: Root = None,
    cache: Annotated[bool, typer.Option(help="Serve earlier results that still hold.")] = True,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most tasks at once.  [default: the cores]")
    ] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
    ] = None,
    containers: Annotated[
        Containers,
        typer.Option(
            help="Run container components through docker or podman (engine) or on the host; "
            "'all' sends Python components to the engine too."
        ),
    ] = Containers.engine,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            "--container-engine",
            metavar="docker|podman",
            help="The container engine.  [default: the first one that answers]",
        ),
    ] = None,
    rerun: Annotated[
        list[str] | None,
        typer.Option(metavar="TASK", help="Run this task again, whatever the cache has."),
    ] = None,
    show_output: Annotated[
        bool, typer.Option("--show-output", help="Copy the tasks' output to standard error.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Stay in one process, and open pdb at a failure.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would run and why; run nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline or a component.

    Example: component-sdk run train.py epochs=3 'sizes=[64, 128]'
    """
    settings = Settings(
        root=resolve_root(root),
        cache=cache,
        workers=workers,
        dask=dask,
        containers=containers.value,
        show_output=show_output,
        debug=debug,
        dry_run=dry_run,
        rerun=tuple(rerun or ()),
        container_engine=engine,
    )
    ir = load_ir(load_target(target))
    values = read_arguments(Inputs(ir), pairs or [], arguments)
    show = _print_as_json if as_json else _print_summary
    try:
        with contextlib.ExitStack() as stack:
            watcher = None
            if sys.stderr.isatty() and not (show_output or debug or dry_run):
                from component_sdk._cli.progress import live_progress

                watcher = stack.enter_context(live_progress())
            run = execute(ir, values, settings, watcher)
    except RunFailed as error:
        show(error.run)
        sys.stdout.flush()
        raise
    except KeyboardInterrupt:
        print("interrupted; the same command goes on from the finished tasks", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    show(run)


def _print_as_json(run: Run) -> None:
    tasks = [
        vars(task) | {"error": task.error and dataclasses.asdict(task.error)} for task in run.tasks
    ]
    print_json(vars(run) | {"tasks": tasks})


def _print_summary(run: Run) -> None:
    listed = run.tasks
    if len(listed) > _TASKS_LISTED:
        listed = [task for task in listed if task.state in ("failed", "would run")][:_TASKS_LISTED]
    print_columns([(t.name, t.state, duration(t.seconds), t.reason) for t in listed])
    counts = tally(Counter(task.state for task in run.tasks))
    if run.state == "planned":
        print(f"dry run: {counts}")
        return
    print(f"run {run.id} {run.state} in {duration(run.seconds)}: {counts}")
    for name, value in run.outputs.items():
        print(f"{name} = {json.dumps(value, ensure_ascii=False, default=lambda a: a.uri)}")
