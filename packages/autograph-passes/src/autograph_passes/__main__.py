"""`python -m autograph_passes FILE:FUNCTION` prints a function's converted code."""

import argparse
import ast
import json
import sys
import tokenize
from importlib import metadata

from autograph_passes._conversion import room_to_recurse
from autograph_passes._errors import AutographError, ConversionError
from autograph_passes._source.reading import find_definition
from autograph_passes.passes import ALL
from autograph_passes.passes._pipeline import rewrite, select


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m autograph_passes",
        description="Print a function as autograph-passes rewrites it. The file is not run.",
        epilog="example: python -m autograph_passes model.py:Decoder.forward --each",
    )
    parser.add_argument("target", metavar="FILE:FUNCTION", help="for a method, FILE:CLASS.METHOD")
    parser.add_argument(
        "--passes",
        metavar="A,B",
        help=f"run only these of: {', '.join(each.name for each in ALL)}",
    )
    parser.add_argument("--each", action="store_true", help="print the code after each pass")
    parser.add_argument("--no-recursive", action="store_true", help="leave callees unconverted")
    parser.add_argument("--json", action="store_true", help="print {pass: code after it}")
    parser.add_argument("--version", action="version", version=metadata.version("autograph-passes"))
    return parser


def _parse_file(path: str) -> ast.Module:
    try:
        with tokenize.open(path) as file:
            return ast.parse(file.read(), path)
    except OSError as error:
        raise ConversionError(f"{path}: {error.strerror}") from None
    except SyntaxError as error:
        raise ConversionError(f"{path}:{error.lineno or 1}: not Python: {error.msg}") from None
    except ValueError as error:
        raise ConversionError(f"{path}: not Python source text: {error}") from None


def main(arguments: list[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = _parser()
    options = parser.parse_args(arguments)
    path, _, name = options.target.rpartition(":")
    if not path or not name:
        parser.error(f"expected FILE:FUNCTION, not {options.target!r}")
    try:
        passes = select(options.passes.replace(",", " ").split() if options.passes else None)
    except ConversionError as error:
        parser.error(str(error))
    try:
        with room_to_recurse():
            definition, owner = find_definition(_parse_file(path), path, name)
            code = {
                passes[count - 1].name: rewrite(
                    definition, owner, passes[:count], not options.no_recursive
                ).text()
                for count in range(1, len(passes) + 1)
                if options.each or count == len(passes)
            }
    except AutographError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    if options.json:
        print(json.dumps(code, indent=2))
    else:
        headed = (f"# After {each}\n" * options.each + text for each, text in code.items())
        print("\n".join(headed), end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
