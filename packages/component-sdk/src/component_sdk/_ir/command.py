"""The container command of a Python component: writing it, and reading it back."""

import ast
import base64
import functools
import hashlib
import json
import re
import shlex
import zlib
from collections.abc import Sequence
from pathlib import Path

from component_sdk._errors import SpecError
from component_sdk._ir.imports import imports_in
from component_sdk._runtime.program import HEADER, Program

# In the order that they import each other.
_RUNTIME_MODULES = (
    "artifacts",
    "values",
    "signature",
    "names",
    "program",
    "loading",
    "executor",
    "main",
)
_DOCSTRING = re.compile(r'^( *)""".*?"""$', re.MULTILINE | re.DOTALL)
_VARIABLE = re.compile(r"(\$\w+|\$\{\w+\})")
LAUNCHER = """\
# component-sdk's executor
import base64, json, sys, zlib
for n, t in json.loads(zlib.decompress(base64.b64decode(sys.argv[1]))):
 m = sys.modules[n] = type(sys)(n); m.__package__, m.__path__ = '_runtime', []
 exec(compile(t, n, 'exec'), vars(m))
m.main(sys.argv[2:])
"""


def runtime_sources() -> dict[str, str]:
    folder = Path(__file__).parents[1] / "_runtime"
    return {name: (folder / f"{name}.py").read_text(encoding="utf-8") for name in _RUNTIME_MODULES}


def pack_executor(sources: dict[str, str], level: int = 9) -> str:
    """The launcher's first argument."""
    modules = [("_runtime", ""), *((f"_runtime.{name}", text) for name, text in sources.items())]
    return base64.b64encode(zlib.compress(json.dumps(modules).encode(), level)).decode()


@functools.cache
def launcher_arguments() -> tuple[str, str]:
    """The script for `python -c`, and the whole executor. A cluster gets a trimmed one."""
    sources = {name: _DOCSTRING.sub(r'\1""', text) for name, text in runtime_sources().items()}
    return LAUNCHER, pack_executor(sources, level=1)


def pip_options(index_urls: Sequence[str], trusted_hosts: Sequence[str]) -> list[str]:
    """The first URL is the index, and the others are extra ones."""
    options = []
    for position, url in enumerate(index_urls):
        options += ["--extra-index-url" if position else "--index-url", url]
    for host in trusted_hosts:
        options += ["--trusted-host", host]
    return options


def write_command(program: Program, *, use_venv: bool = False) -> list[str]:
    """The command that installs the program's packages, if any, and runs it."""
    command = ["python3", "-c", *launcher_arguments(), program.encode()]
    if not program.packages:
        return command
    options = pip_options(program.index_urls, program.trusted_hosts)
    install = ["python3", "-m", "pip", "install", "--quiet", "--no-warn-script-location"]
    steps = ["set -e", "export PIP_DISABLE_PIP_VERSION_CHECK=1"]
    if use_venv:
        steps += [
            "environment=`mktemp -d`",
            'python3 -m venv --system-site-packages "$environment"',
            '. "$environment/bin/activate"',
        ]
    steps += [
        "command -v pip >/dev/null || python3 -m pip --version >/dev/null || python3 -m ensurepip",
        " ".join([*install, *map(_expanding, options), *map(shlex.quote, program.packages)]),
        'exec "$0" "$@"',
    ]
    return ["sh", "-c", "\n".join(steps) + "\n", *command]


def _expanding(word: str) -> str:
    """Quoted for the shell, except for `$NAME`, so that an index's token can be a secret."""
    parts = filter(None, _VARIABLE.split(word))
    return "".join(
        f'"{part}"' if _VARIABLE.fullmatch(part) else shlex.quote(part) for part in parts
    )


def read_program(command: Sequence[str]) -> Program | None:
    """The program in a command of ours; None for any other command."""
    if not command or not command[-1].startswith(HEADER):
        return None
    try:
        return Program.decode(command[-1])
    except (ValueError, TypeError, KeyError) as error:
        raise SpecError(f"cannot read a Python component's command: {error}") from None


def fingerprint(program: Program) -> str:
    """A digest of what the program does, blind to comments, layout and line numbers."""
    code = program.module if program.source is None else ast.dump(ast.parse(program.source))
    parts = [program.function, code, program.postponed, program.asset]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def imported_modules(program: Program) -> list[str]:
    """Every module that the program names in an import, at any depth of its own source."""
    if program.source is None:
        return [program.module]
    return sorted(imports_in(ast.parse(program.source), program.package))
