"""The package's logger, and how messages name an option."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

log = logging.getLogger("nmt_inputters")


def _as_keyword(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


# The command line sets its own style, so that its users read about flags.
option_style: ContextVar[Callable[[str, object], str]] = ContextVar("style", default=_as_keyword)


def option(name: str, value: object = None) -> str:
    """An argument or a call as the user would type it, such as `quoted=True` or `--quoted`."""
    return option_style.get()(name, value)
