"""From a program to a function that can be called."""

from __future__ import annotations
import __future__

import functools
import importlib
import linecache
import os
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

from . import names
from .program import Program

MODULE = "__component__"
ASSET = "__embedded_asset__"
# As in kfp, a body has these names without importing them.
GIVEN_NAMES: dict[str, Any] = {n: vars(typing)[n] for n in typing.__all__ if n in vars(typing)}
# feature: dsl
GIVEN_NAMES.update({n: vars(names)[n] for n in names.__all__}, dsl=names)


def load_function(
    program: Program, file: str | None = None, asset_folder: str | None = None
) -> Callable[..., Any]:
    """Run the program's source in a new module. Tracebacks name `file`, if it is given."""
    # feature: image
    if program.source is None:
        return _function_in(importlib.import_module(program.module), program)
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    vars(module).update(GIVEN_NAMES, __package__=program.package, __file__=file or program.file)
    # feature: asset
    if program.asset:
        folder = _unpack(program.asset, asset_folder)
        vars(module)[ASSET] = os.path.join(folder, program.asset_file).rstrip(os.sep)
        sys.path.insert(0, folder)
    codes, listings = compile_program(program, file)
    linecache.cache.update(listings)
    for code in codes:
        exec(code, vars(module))
    return _function_in(module, program)


def _function_in(module: types.ModuleType, program: Program) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(module, program.function)
    return getattr(function, "python_func", function)


@functools.lru_cache(maxsize=256)
def compile_program(
    program: Program, file: str | None
) -> tuple[list[types.CodeType], dict[str, Any]]:
    """Code at the author's line numbers, and linecache entries for files that are not here."""
    flags = __future__.annotations.compiler_flag if program.postponed else 0
    codes = []
    absent: dict[str, dict[int, str]] = {}
    for text, line, other_file in program.pieces():
        name = other_file or file or program.file
        codes.append(compile("\n" * (line - 1) + text, name, "exec", flags, dont_inherit=True))
        if name != file or not os.path.exists(name):
            absent.setdefault(name, {}).update(enumerate(text.split("\n"), line))
    listings = {
        name: (0, None, [lines.get(number + 1, "") + "\n" for number in range(max(lines))], name)
        for name, lines in absent.items()
    }
    return codes, listings


def _unpack(asset: str, folder: str | None) -> str:
    import base64
    import io
    import tempfile
    import zipfile

    folder = folder or tempfile.mkdtemp(prefix="embedded-")
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(asset))) as archive:
        for member in archive.infolist():
            os.chmod(archive.extract(member, folder), member.external_attr >> 16)
    return folder
