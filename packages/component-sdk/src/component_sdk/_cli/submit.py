"""`component-sdk submit`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from component_sdk._cli.arguments import read_arguments
from component_sdk._cli.common import AsJson, print_json
from component_sdk._cli.targets import ArgumentsFile, Pairs, Target, load_target, plain_warnings
from component_sdk._errors import ArgumentError, ClientError
from component_sdk._files.loading import load_ir
from component_sdk._ir.parameters import Inputs

_TOKEN_VARIABLE = "KF_PIPELINES_TOKEN"


def submit_command(
    target: Target,
    pairs: Pairs = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The server.  [default: $KF_PIPELINES_ENDPOINT]"),
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="Your namespace on it.")] = None,
    token: Annotated[
        str | None,
        typer.Option(help=f"A bearer token; safer in a file.  [default: ${_TOKEN_VARIABLE}]"),
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file with the token, read each request.")
    ] = None,
    ca_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificates to trust.")
    ] = None,
    arguments: ArgumentsFile = None,
    experiment: Annotated[str | None, typer.Option(help="The experiment's name.")] = None,
    run_name: Annotated[str | None, typer.Option(help="The run's name.")] = None,
    pipeline_root: Annotated[
        str | None, typer.Option(metavar="URI", help="Where the artifacts go.")
    ] = None,
    service_account: Annotated[str | None, typer.Option(help="What the pods run as.")] = None,
    cache: Annotated[
        bool | None,
        typer.Option("--cache/--no-cache", help="Override the top-level tasks' caching."),
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the run, and fail unless it succeeds.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Wait, for at most this long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start a run on a Kubeflow Pipelines server.

    Example: component-sdk submit train.py epochs=3 --host https://kubeflow.example/pipeline --wait
    """
    from component_sdk._files.documents import read_text
    from component_sdk.client import Client

    if token and token_file:
        raise ArgumentError("give --token or --token-file, not both")
    bearer = (lambda: read_text(token_file)) if token_file else token
    with Client(
        host,
        namespace=namespace,
        existing_token=bearer or os.environ.get(_TOKEN_VARIABLE),
        ssl_ca_cert=ca_cert,
    ) as client:
        pipeline = load_target(target)
        inputs = Inputs(load_ir(pipeline))
        values = inputs.parameters(read_arguments(inputs, pairs or [], arguments))
        inputs.check_complete(values)
        with plain_warnings():
            started = client.create_run_from_pipeline_func(
                pipeline,
                values,
                run_name=run_name,
                experiment_name=experiment,
                pipeline_root=pipeline_root,
                enable_caching=cache,
                service_account=service_account,
            )
        run, waits = started.run_info, wait or timeout is not None
        if waits:
            print(f"waiting for {started.url}; Ctrl-C leaves it running", file=sys.stderr)
            run = started.wait_for_run_completion(timeout)
    if as_json:
        print_json({"run_id": started.run_id, "state": run.state, "url": started.url})
    else:
        print(f"run {started.run_id} {(run.state or 'created').lower()}: {started.url}")
    if waits and run.state != "SUCCEEDED":
        cause = f": {run.error.message}" if run.error else ""
        raise ClientError(f"the run {started.run_id} ended as {run.state}{cause}")
