"""The commands and their options."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

from .._corpora import prepared
from .._corpora.building import build_vocabs
from .._corpora.source import AnyCorpus
from .._errors import OptionError
from .._loading.loader import Loader
from .._loading.statistics import measure_epoch
from .._tokens.splitting import Whitespace
from .._transforms.hugging_face import HuggingFaceTokenizer
from .._vocabs.loading import load_vocabs
from .._vocabs.toolkit_ids import TextFormat
from .._vocabs.vocabs import Vocabs
from .corpus_options import refuse_overwriting, takes_corpus
from .output import describe_stats, line_progress, print_result, print_vocabs

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _help(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Size = Annotated[int | None, _help("Keep this many tokens, besides the specials.")]
MinCount = Annotated[int, _help("Keep the tokens seen this often.")]
ExtraSpecials = Annotated[list[str] | None, _help("An extra special token.", "TOKEN")]
VocabFile = Annotated[Path | None, _help("Take this side's tokens from a text file.", "FILE")]
Spelling = Annotated[str, _help("This special token's spelling.", "TOKEN")]
Length = Annotated[int | None, _help("An inclusive limit, in tokens.")]
Toolkit = Annotated[TextFormat | None, _help("The toolkit that wrote a text vocabulary.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nmt-inputters {version('nmt-inputters')}")
        raise typer.Exit


@app.callback(epilog="Example: nmt-inputters vocab --src train.en --tgt train.de --out vocabs.json")
def _root(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Vocabularies and batches for translation and language models."""


@app.command(epilog="Example: nmt-inputters vocab --src train.en --tgt train.de --out vocabs.json")
@takes_corpus(required=False)
def vocab(
    corpus: AnyCorpus | None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The JSON file to write.")],
    share: Annotated[bool, typer.Option("--share", help="One vocabulary for both sides.")] = False,
    size_multiple: Annotated[int, _help("Fill each vocabulary to a multiple of this.")] = 1,
    src_size: Size = None,
    tgt_size: Size = None,
    src_min_count: MinCount = 1,
    tgt_min_count: MinCount = 1,
    src_special: ExtraSpecials = None,
    tgt_special: ExtraSpecials = None,
    src_vocab: VocabFile = None,
    tgt_vocab: VocabFile = None,
    unk_token: Spelling = "<unk>",
    pad_token: Spelling = "<blank>",
    bos_token: Spelling = "<s>",
    eos_token: Spelling = "</s>",
    whitespace: Annotated[Whitespace, _help("Where tokens are split.")] = "ascii",
    as_json: Json = False,
) -> None:
    """Count a corpus and save its vocabularies."""
    refuse_overwriting(out, [src_vocab, tgt_vocab])
    if corpus and _tokenizer_vocabs(corpus):
        raise OptionError(
            "counting would change the tokenizer's ids; give --tokenizer to prepare and stats, "
            "which take its own vocabulary"
        )
    with line_progress("Counting") as progress:
        vocabs = build_vocabs(
            corpus,
            share=share,
            size_multiple=size_multiple,
            src_size=src_size,
            tgt_size=tgt_size,
            src_min_count=src_min_count,
            tgt_min_count=tgt_min_count,
            src_specials=src_special or (),
            tgt_specials=tgt_special or (),
            src_vocab=src_vocab,
            tgt_vocab=tgt_vocab,
            unk_token=unk_token,
            pad_token=pad_token,
            bos_token=bos_token,
            eos_token=eos_token,
            whitespace=whitespace,
            progress=progress,
        )
    vocabs.save(out)
    print_vocabs(vocabs, out, as_json)


@app.command(
    epilog="Example: nmt-inputters prepare --tsv train.tsv --vocabs vocabs.json --out train-ids"
)
@takes_corpus(required=True)
def prepare(
    corpus: AnyCorpus,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write.")],
    vocabs: Annotated[Path | None, _help("In any format that convert reads.", "FILE")] = None,
    text_format: Toolkit = None,
    as_json: Json = False,
) -> None:
    """Check and encode a corpus once, and store its ids."""
    chosen = load_vocabs(vocabs, text_format=text_format) if vocabs else _tokenizer_vocabs(corpus)
    if chosen is None:
        raise OptionError("give --vocabs, or a --tokenizer to take them from")
    with line_progress("Preparing") as progress:
        lines = prepared.prepare(corpus, chosen, out, progress=progress).line_count
    print_result({"path": str(out), "lines": lines}, f"Wrote {out}: {lines:,} lines", as_json)


@app.command(epilog="Example: nmt-inputters convert model_step_1000.pt vocabs.json")
def convert(
    old: Annotated[Path, typer.Argument(help="A vocabulary file or a checkpoint.")],
    out: Annotated[Path, typer.Argument(help="The JSON file to write.")],
    text_format: Toolkit = None,
    whitespace: Annotated[Whitespace | None, _help("Where tokens are split.")] = None,
    as_json: Json = False,
) -> None:
    """Save another toolkit's vocabularies as JSON, with their ids unchanged."""
    refuse_overwriting(out, [old])
    vocabs = load_vocabs(old, text_format=text_format, whitespace=whitespace)
    vocabs.save(out)
    print_vocabs(vocabs, out, as_json)


@app.command(
    epilog="Example: nmt-inputters stats --src valid.en --tgt valid.de --vocabs vocabs.json"
)
@takes_corpus(required=True)
def stats(
    corpus: AnyCorpus,
    vocabs: Annotated[Path | None, _help("By default, the corpus's own.", "FILE")] = None,
    text_format: Toolkit = None,
    max_tokens: Annotated[int | None, _help("Cells on each side of a batch (4096).")] = None,
    batch_size: Annotated[int | None, _help("Rows in a batch.")] = None,
    src_min_length: Length = None,
    src_max_length: Length = None,
    tgt_min_length: Length = None,
    tgt_max_length: Length = None,
    as_json: Json = False,
) -> None:
    """Show lengths, unknown words, padding, and what one epoch skips."""
    if vocabs:
        chosen = load_vocabs(vocabs, text_format=text_format)
    elif of_tokenizer := _tokenizer_vocabs(corpus):
        chosen = of_tokenizer
    elif isinstance(corpus, prepared.PreparedCorpus):
        chosen = corpus.vocabs
    else:
        with line_progress("Counting") as progress:
            chosen = build_vocabs(corpus, progress=progress)
    loader = Loader(
        corpus,
        chosen,
        max_tokens=max_tokens,
        batch_size=batch_size,
        src_min_length=src_min_length,
        src_max_length=src_max_length,
        tgt_min_length=tgt_min_length,
        tgt_max_length=tgt_max_length,
    )
    with line_progress("Batching") as progress:
        result = measure_epoch(loader._windows, progress)
    print_result(result, describe_stats(result), as_json)


def _tokenizer_vocabs(corpus: AnyCorpus) -> Vocabs | None:
    found = (each.vocabs for each in corpus.transforms if isinstance(each, HuggingFaceTokenizer))
    return next(found, None)
