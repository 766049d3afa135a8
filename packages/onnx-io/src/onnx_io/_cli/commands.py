"""The subcommands: their arguments, and what they print."""

import dataclasses
import os
from typing import Annotated, Any

import typer

from .. import __version__
from .._errors import OnnxIOError
from .._model.model import load
from .._validation.check import find_problems
from .._validation.diff import compare_models, summarize
from .._validation.verify import verify_model
from .._writing.safetensors import save_safetensors
from .._writing.saving import save
from . import info as report
from .arguments import Atol, Glob, Json, ModelPath, Rtol, matches, parse_size
from .nodes import node_rows, print_nodes
from .output import abridged, print_columns, print_json, print_line, print_text, progress_bar
from .stats import print_stats, stats_rows

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print_line(f"onnx-io {__version__}")
        raise typer.Exit


@app.callback(epilog="Example: onnx-io info model.onnx")
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Open any ONNX file at once, and write it safely."""


@app.command(epilog="Example: onnx-io info model.onnx")
def info(path: ModelPath, as_json: Json = False) -> None:
    """Show the signature, opsets, operators and sizes."""
    with load(path) as model:
        (print_json if as_json else report.print_description)(report.describe(model))


@app.command(epilog="Example: onnx-io tensors model.onnx '*.weight' --by-size")
def tensors(
    path: ModelPath,
    glob: Glob = "*",
    by_size: Annotated[bool, typer.Option("--by-size", help="Put the largest first.")] = False,
    as_json: Json = False,
) -> None:
    """List every stored tensor, and where its data is."""
    with load(path) as model:
        rows = report.tensor_rows(model)
    rows = [row for row in rows if matches(row["name"], glob)]
    (print_json if as_json else report.print_tensors)(
        report.largest_first(rows) if by_size else rows
    )


@app.command(epilog="Example: onnx-io nodes model.onnx '*attention*' --op MatMul")
def nodes(
    path: ModelPath,
    glob: Glob = "*",
    operators: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="OPERATOR", help="Only this operator; repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the nodes, through subgraphs and functions."""
    with load(path) as model:
        (print_json if as_json else print_nodes)(node_rows(model, glob, operators or []))


@app.command(epilog="Example: onnx-io stats model.onnx '*.weight'")
def stats(path: ModelPath, glob: Glob = "*", as_json: Json = False) -> None:
    """Show each tensor's range, mean, zeros and NaNs."""
    with load(path) as model:
        (print_json if as_json else print_stats)(stats_rows(model, glob))


@app.command(epilog="Example: onnx-io meta model.onnx --set licence=MIT")
def meta(
    path: ModelPath,
    key: Annotated[
        str | None, typer.Argument(metavar="KEY", help="Print only this key's value.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a key; repeatable.")
    ] = None,
    deletions: Annotated[
        list[str] | None, typer.Option("--delete", metavar="KEY", help="Remove a key; repeatable.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="Save here, not in place.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Get or set the metadata."""
    pairs = [assignment.partition("=") for assignment in assignments or []]
    if not all(name and equals for name, equals, _ in pairs):
        raise typer.BadParameter("--set takes KEY=VALUE")
    editing = bool(pairs or deletions) or output is not None
    if editing and key is not None:
        raise typer.BadParameter("give a KEY to read, or changes to save, but not both")
    with load(path) as model:
        metadata = model.metadata
        for name in [key, *(deletions or [])]:
            if name is not None and name not in metadata:
                hint = "; to set it, use --set KEY=VALUE" if "=" in name else ""
                raise OnnxIOError(f"{path}: has no metadata key {name!r}{hint}")
        if editing:
            for name in set(deletions or []):
                del metadata[name]
            metadata.update((name, value) for name, _, value in pairs)
            with progress_bar() as progress:
                save(model, path if output is None else output, progress=progress)
    if key is not None:
        (print_json if as_json else print_text)(metadata[key])
    elif as_json:
        print_json(metadata)
    elif not editing:
        print_columns((name, abridged(value)) for name, value in metadata.items())


@app.command(epilog="Example: onnx-io diff before.onnx after.onnx --atol 1e-6")
def diff(
    first: Annotated[str, typer.Argument(metavar="FIRST", help="An ONNX file.")],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="The one to compare it with.")],
    atol: Atol = 0.0,
    as_json: Json = False,
) -> None:
    """Compare structure and weights; status 1 if they differ."""
    with load(first) as one, load(second) as other:
        differences = compare_models(one, other, atol)
    summary = summarize(differences)
    if as_json:
        listed = [dataclasses.asdict(difference) for difference in differences]
        print_json({"same": not differences, "differences": listed, "summary": summary})
    else:
        for difference in differences:
            print_line(f"{difference.place}: {difference.change}")
        print_line(_summary_line(summary) if differences else "The models are the same.")
    raise typer.Exit(1 if differences else 0)


def _summary_line(summary: dict[str, Any]) -> str:
    structure, tensors = summary["structure"], summary["tensors"]
    total = "1 difference" if structure + tensors == 1 else f"{structure + tensors} differences"
    line = f"{total}: {structure} in the structure, {tensors} in the tensors"
    if summary["largest_difference"]:
        line += f"; the largest is {summary['largest_difference']:g}, in {summary['largest_in']}"
    return line


@app.command(epilog="Example: onnx-io check model.onnx")
def check(path: ModelPath, as_json: Json = False) -> None:
    """Check external data, sizes and checksums."""
    with load(path) as model:
        problems = find_problems(model)
    if as_json:
        print_json({"ok": not problems, "problems": problems})
    else:
        for line in problems or [f"{path}: ok"]:
            print_line(line)
    raise typer.Exit(1 if problems else 0)


@app.command(epilog="Example: onnx-io convert model.onnx out/model.onnx --shard-size 500MB")
def convert(
    path: ModelPath,
    output: Annotated[
        str, typer.Argument(metavar="OUTPUT", help="The file to write; can be MODEL.")
    ],
    inline: Annotated[bool, typer.Option("--inline", help="Put it all in one file.")] = False,
    external: Annotated[bool, typer.Option("--external", help="Use one data file.")] = False,
    shard_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Use data files of this size, as in 500MB.")
    ] = None,
    data_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use one data file of this fixed name.")
    ] = None,
    size_threshold: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Move out tensors from this size; by default 1KiB."),
    ] = None,
    safetensors: Annotated[
        bool,
        typer.Option("--safetensors", help="Write only the weights. OUTPUT's suffix implies it."),
    ] = False,
) -> None:
    """Move the weights, or repair a file over 2 GiB.

    With no option, each weight stays inline or external as it is, until the file would reach 2 GiB.
    """
    safetensors = safetensors or output.lower().endswith(".safetensors")
    external = external or (shard_size, data_name, size_threshold) != (None, None, None)
    if inline + safetensors + external > 1:
        raise typer.BadParameter("choose one of --inline, safetensors, and external data's options")
    if data_name is not None and shard_size is not None:
        raise typer.BadParameter("--data-name is for one data file; drop it or --shard-size")
    if safetensors and os.path.realpath(output) == os.path.realpath(path):
        raise typer.BadParameter("the weights would replace the model; choose another OUTPUT")
    shard_bytes = parse_size(shard_size, "--shard-size", least=1)
    threshold_bytes = parse_size(size_threshold, "--size-threshold", least=0)
    with load(path) as model, progress_bar() as progress:
        if safetensors:
            for place in save_safetensors(model, output, progress):
                print_line(f"left out {place}: safetensors does not hold strings")
        else:
            layout = False if inline else external or None
            save(
                model,
                output,
                external_data=layout if data_name is None else data_name,
                shard_size=shard_bytes,
                size_threshold=threshold_bytes,
                progress=progress,
            )


@app.command(epilog="Example: onnx-io verify model.onnx test_data_set_0")
def verify(
    path: ModelPath,
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="FOLDER...", help="By default, every test_data_set_* beside MODEL."),
    ] = None,
    rtol: Rtol = 1e-3,
    atol: Atol = 1e-5,
    as_json: Json = False,
) -> None:
    """Run test data in onnxruntime, and compare the outputs."""
    results = verify_model(path, folders or [], rtol=rtol, atol=atol)
    passed = all(result.ok for result in results)
    if as_json:
        print_json({"ok": passed, "results": [dataclasses.asdict(result) for result in results]})
    else:
        print_columns(("ok" if r.ok else "FAILED", r.folder, r.output, r.detail) for r in results)
    raise typer.Exit(0 if passed else 1)
