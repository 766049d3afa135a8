"""The options that say where a corpus is, shared by the commands that read one."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from .._corpora.corpus import Corpus
from .._corpora.prepared import PreparedCorpus
from .._corpora.source import AnyCorpus
from .._errors import OptionError
from .._reading.records.record_file import RecordFormat
from .._transforms.example import Transform
from .._transforms.hugging_face import HuggingFaceTokenizer
from .._transforms.length_ratio import LengthRatio
from .._transforms.sentencepiece import SentencePiece

_INPUTS = ("src", "tgt", "file", "tsv", "align", "sentencepiece", "tokenizer")


def _option(help: str, metavar: str | None = "FILE") -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Corpus", show_default=False)


def _corpus(
    src: Annotated[str | None, _option("Source text, or its name in --file.", "FILE|NAME")] = None,
    tgt: Annotated[str | None, _option("The target, if there is one.", "FILE|NAME")] = None,
    file: Annotated[str | None, _option("A CSV, TSV, JSON Lines, Parquet or TMX file.")] = None,
    format: Annotated[
        RecordFormat | None, _option("If --file's suffix does not say.", None)
    ] = None,
    encoding: Annotated[str | None, _option("Of --file, if not UTF-8.", "NAME")] = None,
    tsv: Annotated[str | None, _option("A tab-separated file with no header.")] = None,
    columns: Annotated[str, _option("What --tsv holds, as in src,tgt,- .", "LIST")] = "src,tgt",
    quoted: Annotated[bool | None, _option("Whether a table has quoted cells.", None)] = None,
    src_feature: Annotated[list[str] | None, _option("A source feature.", "NAME=FILE")] = None,
    tgt_feature: Annotated[list[str] | None, _option("A target feature.", "NAME=FILE")] = None,
    src_inline: Annotated[list[str] | None, _option("A feature inside --src.", "NAME")] = None,
    tgt_inline: Annotated[list[str] | None, _option("A feature inside --tgt.", "NAME")] = None,
    align: Annotated[str | None, _option("Word alignments in Pharaoh format.")] = None,
    prepared: Annotated[Path | None, _option("A prepared corpus, not text.", "FOLDER")] = None,
    sentencepiece: Annotated[Path | None, _option("Cut both sides with this model.")] = None,
    tokenizer: Annotated[str | None, _option("A Hugging Face tokenizer.", "PATH|NAME")] = None,
    max_ratio: Annotated[float | None, _option("Drop pairs of unlike lengths.", "RATIO")] = None,
) -> AnyCorpus | None:
    if sentencepiece and tokenizer:
        raise OptionError("give --sentencepiece or --tokenizer, not both")
    transforms: list[Transform] = [SentencePiece(sentencepiece)] if sentencepiece else []
    transforms += [HuggingFaceTokenizer(tokenizer)] if tokenizer else []
    transforms += [] if max_ratio is None else [LengthRatio(max_ratio)]
    has_parts = any([tsv, src_feature, tgt_feature, src_inline, tgt_inline, align])
    has_text = has_parts or any([src, tgt, file])
    if prepared and has_text:
        raise OptionError("--prepared cannot be combined with text files")
    if file:
        if has_parts or not src:
            raise OptionError(
                "--file takes --src and --tgt to name its columns, and no other files"
            )
        return Corpus.from_file(
            file,
            src=src,
            tgt=tgt,
            format=format,
            encoding=encoding,
            quoted=quoted,
            transforms=transforms,
        )
    if format or encoding:
        raise OptionError("--format and --encoding are for --file")
    if prepared:
        return PreparedCorpus(prepared, transforms=transforms)
    if not has_text:
        if tokenizer:
            raise OptionError("--tokenizer needs a corpus")
        return None
    return Corpus(
        src,
        tgt,
        tsv=tsv,
        columns=[None if name == "-" else name for name in map(str.strip, columns.split(","))],
        quoted=quoted,
        src_features=_named_files("--src-feature", src_feature),
        tgt_features=_named_files("--tgt-feature", tgt_feature),
        src_inline=src_inline or (),
        tgt_inline=tgt_inline or (),
        align=align,
        transforms=transforms,
    )


def takes_corpus(*, required: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options above, and pass it their corpus as its first argument."""
    shared = inspect.signature(_corpus).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            given = {name: options.pop(name) for name in shared}
            corpus = _corpus(**given)
            if "out" in options:
                features = [*(given["src_feature"] or ()), *(given["tgt_feature"] or ())]
                files = [given[name] for name in _INPUTS]
                refuse_overwriting(options["out"], files + [f.partition("=")[2] for f in features])
            if corpus is None and required:
                raise OptionError("name a corpus with --src, --file, --tsv or --prepared")
            command(corpus, **options)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [*own, *shared.values()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def refuse_overwriting(out: Path, inputs: Iterable[str | Path | None]) -> None:
    target = os.path.expanduser(out)
    for path in map(os.path.expanduser, filter(None, inputs)):
        if os.path.exists(path) and os.path.exists(target) and os.path.samefile(path, target):
            raise OptionError(f"{out} is being read; name another file to write")


def _named_files(flag: str, values: list[str] | None) -> dict[str, str]:
    files: dict[str, str] = {}
    for value in values or ():
        name, _, path = value.partition("=")
        if not path or name in files:
            raise OptionError(f"{flag} takes NAME=FILE, with each name once, not {value!r}")
        files[name] = path
    return files
