"""`translator export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from translator._errors import TranslatorError
from translator._files import check_writable
from translator.cli import _options
from translator.cli._options import option, warn


def export(
    model: Annotated[
        str, typer.Argument(help="A Hugging Face name or folder, or a folder of `train`.")
    ],
    out: Annotated[Path, option("The .onnx file to write.")],
    prefix: _options.Prefix = None,
    src_lang: _options.SrcLang = None,
    tgt_lang: _options.TgtLang = None,
    int8: Annotated[bool, option("Store and multiply weights in 8 bits.", "--int8")] = False,
    as_json: _options.Json = False,
) -> None:
    """Save a trained model, its search and its tokenizers as one ONNX file.

    Example: translator export google-t5/t5-small --src-lang en --tgt-lang de --out en-de.onnx
    """
    from translator._models import opening

    opening.check_name(model)
    if out.is_dir():
        raise TranslatorError(f"{out}: it is a folder, and --out names a file")
    check_writable(out.parent)

    from translator._export import onnx_file

    opened = opening.open_model(model, opening.Task(prefix, src_lang, tgt_lang), model)
    if opened.lacks_prefix:
        warn('T5 is usually told its task: --prefix "translate English to German: "')
    files = onnx_file.export(opened.model, out, int8)
    size = sum(file.stat().st_size for file in files)
    if as_json:
        print(json.dumps({"files": list(map(str, files)), "bytes": size, "prefix": opened.prefix}))
    else:
        print(f"Saved {' and '.join(map(str, files))}: {size / 1e6:,.1f} MB")
    if len(files) > 1:
        warn("an ONNX file holds at most 2 GiB, so the weights lie beside it: keep them together")
