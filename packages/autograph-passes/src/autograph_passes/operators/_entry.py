"""What happens as converted code is entered from outside, and as it is left."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

from autograph_passes._conversion import is_converted
from autograph_passes._errors import StagingError
from autograph_passes._state.contents import access, with_contents
from autograph_passes._state.optional import MAY_BE_NONE, MaybeNone, present
from autograph_passes._state.regions import CAUGHT, abandon_after, escaped
from autograph_passes._state.trace import (
    THREAD,
    Site,
    is_user_frame,
    open_regions,
    threads_with_placeholders,
)
from autograph_passes._state.traced_items import (
    TRACED_LENGTH,
    TracedItems,
    has_traced_length,
    packed_whole,
)
from autograph_passes._transformers import without_cache
from autograph_passes.backends import Backend
from autograph_passes.operators._calls import forget_callees


class _FunctionBody:
    """Generated code enters it for a function's body: an exception may leave a traced test."""

    # A builtin that does nothing costs less than a method, and this runs for every call.
    __enter__ = staticmethod(tuple)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if open_regions and (region := abandon_after(-1, sys._getframe(1))):
            if error is None:
                raise region.site.refusal(CAUGHT)
            if (replacement := escaped(error, region)) is not error:
                raise replacement


function_body = _FunctionBody()


def enter(backend: Backend, call: Callable[[], Any]) -> Any:
    """Make a call of a converted function from code that is not converted."""
    THREAD.entries += 1
    if THREAD.entries > 1:
        try:
            return call()
        finally:
            THREAD.entries -= 1
    THREAD.reset()
    try:
        result = backend.run(lambda: _as_outputs(call(), set()))
        if THREAD.failure is not None:
            raise THREAD.failure
        for check in THREAD.final_checks:
            check()
        return result
    except Exception as error:
        if explained := _explained(backend, error):
            raise explained from error
        raise
    finally:
        THREAD.entries -= 1
        THREAD.on_exit.close()
        THREAD.reset()
        forget_callees()


def _explained(backend: Backend, error: Exception) -> StagingError | None:
    """Our own error, with the user's line, for the framework's failure on a traced value."""
    if isinstance(error, StagingError):
        return None
    cause = backend.explain(error)
    for placeholder, text in [(TracedItems, TRACED_LENGTH), (MaybeNone, MAY_BE_NONE)]:
        cause = text if placeholder.__name__ in str(error) else cause
    sites = [Site(*step) for step in traceback.walk_tb(error.__traceback__)]
    sites = [
        site for site in sites if is_converted(site.frame.f_code) and is_user_frame(site.frame)
    ]
    return sites[-1].refusal(cause) if cause and sites else None


def _as_outputs(value: Any, open_ids: set[int]) -> Any:
    """`value` without placeholders: a list of traced length is returned stacked."""
    if id(value) in open_ids:
        return value
    value = without_cache(value)
    if not threads_with_placeholders:
        return value
    if type(value) is MaybeNone:
        return _as_outputs(present(value), open_ids)
    if has_traced_length(value):
        whole = packed_whole(value)
        stacks = [whole.backend.column_array(column) for column in whole.columns]
        if not stacks or any(stack is None for stack in stacks):
            raise StagingError(
                "the function returns a list whose length depends on a traced value, which "
                f"{whole.backend.name} cannot do with these items. Return an array made from it."
            )
        return whole.structure.filled(iter(stacks), [])
    found = access(value)
    if isinstance(value, tuple):
        contents = dict(enumerate(value))
    elif found and (isinstance(value, list | dict) or hasattr(value, "__dataclass_fields__")):
        contents = found.read(value)
    else:
        return value
    outputs = {key: _as_outputs(item, open_ids | {id(value)}) for key, item in contents.items()}
    is_same = all(outputs[key] is item for key, item in contents.items())
    return value if is_same else with_contents(value, outputs)
