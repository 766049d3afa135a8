"""Compile a definition as if it stood where the original does."""

import __future__

import ast
import copy
import dis
from collections.abc import Iterable, Iterator
from types import CodeType

from autograph_passes._source.reading import Definition

_STAND_IN = "autograph_passes_function"
_OPERANDS = {*dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare, *dis.hasconst}
_OPERATORS = {"BINARY_OP", "IS_OP", "CONTAINS_OP"}


def compile_like(definition: Definition, original: CodeType, extra: Iterable[str] = ()) -> CodeType:
    """Code with the name, file, class context and free variables of `original`, and `extra`."""
    function = copy.copy(as_def(definition))
    # Under its own name, the function would call itself through a cell and not the global.
    function.name = _STAND_IN
    function.decorator_list = []
    function.type_params = []  # type: ignore[union-attr, unused-ignore]

    text = f"def scope({', '.join([*original.co_freevars, *extra])}):\n"
    owner = enclosing_class(original)
    # Mangling ignores leading underscores, and with them the class hides no global.
    text += f" class {'_' * 9}{owner}: pass" if owner else " pass"
    module = ast.parse(text)
    holder = module.body[0].body[0] if owner else module.body[0]  # type: ignore[attr-defined]
    holder.body = [function]  # type: ignore[union-attr]

    flags = original.co_flags & __future__.annotations.compiler_flag
    compiled = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    code = next(code for code in nested_codes(compiled) if code.co_name == _STAND_IN)
    return _requalify(code, code.co_qualname, original.co_qualname).replace(
        co_name=original.co_name, co_flags=original.co_flags
    )


def as_def(definition: Definition) -> ast.FunctionDef | ast.AsyncFunctionDef:
    if not isinstance(definition, ast.Lambda):
        return definition
    function = ast.parse("def lambda_(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    function.args = definition.args
    function.body = [ast.copy_location(ast.Return(definition.body), definition.body)]
    return ast.copy_location(function, definition)


def enclosing_class(code: CodeType) -> str:
    """The name of the class that mangles private names in `code`, or ''."""
    parts = code.co_qualname.split(".")
    pairs = zip(parts[-2::-1], parts[::-1], strict=False)
    return next((name for name, after in pairs if name.isidentifier() and after != "<locals>"), "")


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def matches_source(code: CodeType, definition: Definition) -> bool:
    """Whether `code` is what `definition` compiles to; not so once the file has been edited."""
    if any("@pytest_ar" in nested.co_names for nested in nested_codes(code)):
        return True  # pytest rewrote the asserts, so there is nothing to compare with.
    fresh = compile_like(definition, code)
    if all(getattr(fresh, part) == getattr(code, part) for part in _BYTECODE):
        return True
    # The instructions also depend on the module around the function, but their operands do not.
    return _operands(fresh) == _operands(code)


_BYTECODE = ("co_code", "co_consts", "co_names", "co_varnames")


def _operands(code: CodeType) -> list[str]:
    values: list[object] = []
    for step in (step for nested in nested_codes(code) for step in dis.get_instructions(nested)):
        if step.opcode in dis.haslocal and isinstance(step.argval, tuple):
            values += step.argval  # Python 3.13 fuses neighbouring loads and stores.
        elif isinstance(step.argval, frozenset):
            values += sorted(step.argval, key=repr)
        elif step.opcode in _OPERANDS or step.opname in _OPERATORS:
            values.append(step.argval)
    return [repr(value) for value in values if not isinstance(value, CodeType)]


def _requalify(code: CodeType, old: str, new: str) -> CodeType:
    def rename(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _requalify(constant, old, new)
        if isinstance(constant, str) and constant.startswith(old):
            return new + constant.removeprefix(old)
        return constant

    return code.replace(
        co_qualname=str(rename(code.co_qualname)), co_consts=tuple(map(rename, code.co_consts))
    )
