"""Checks of arguments, with errors that give the bad value."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from ._errors import OptionError
from ._messages import option


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise OptionError(f"{option(name)} must be a whole number {bounds}, not {value!r}")
    return int(value)


def optional_whole_number(name: str, value: Any, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least)


def positive_number(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OptionError(f"{option(name)} must be a finite number above 0, not {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in choices:
        raise OptionError(
            f"{option(name)} must be {' or '.join(map(repr, choices))}, not {value!r}"
        )


def single_tokens(name: str, values: Iterable[str] | None) -> tuple[str, ...]:
    """Strings that the text can spell: none is empty or holds whitespace."""
    if isinstance(values, str):
        raise OptionError(f"{option(name)} must be a list of strings, such as [{values!r}]")
    tokens = () if values is None else tuple(values)
    for token in tokens:
        if not isinstance(token, str) or token.encode().split() != [token.encode()]:
            raise OptionError(f"{option(name)} takes words without whitespace, not {token!r}")
    return tokens
