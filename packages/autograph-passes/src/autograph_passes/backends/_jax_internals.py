"""Every use of jax's private names.

The public calls trace a function. Here the code to trace is in a frame that is already
running, so a trace has to be opened and closed around it.
"""

import functools
import importlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax

from autograph_passes.backends._private import private_hooks

_hooks = functools.partial(private_hooks, "jax", "0.8 to 0.10")

with _hooks():
    from jax._src import api_util, source_info_util
    from jax._src.interpreters import partial_eval
    from jax._src.lax import lax

    core: Any = importlib.import_module("jax._src.core")
    is_tracing: Callable[[], bool] = lambda: not core.trace_ctx.is_top_level()  # noqa: E731
    is_concrete: Callable[[Any], bool] = core.is_concrete


def current_trace() -> Any:
    return core.trace_ctx.trace


def convert_element_type(value: Any, dtype: Any, weak: bool) -> Any:
    return lax._convert_element_type(value, dtype, weak_type=weak)


class OpenTrace:
    """Takes the operations of this thread from its creation until `pause`."""

    @_hooks()
    def __init__(self, inputs: Sequence[tuple[tuple[int, ...], Any, bool]]) -> None:
        self._source = source_info_util.current()
        self._debug = api_util.debug_info("autograph_passes", _staged_code, (0,) * len(inputs), {})
        self._outer = current_trace()
        self.trace = partial_eval.DynamicJaxprTrace(self._debug, parent_trace=self._outer)
        self.inputs = [
            self.trace.new_arg(core.ShapedArray(shape, dtype, weak_type=weak), self._source)
            for shape, dtype, weak in inputs
        ]
        core.trace_ctx.set_trace(self.trace)

    def pause(self) -> None:
        core.trace_ctx.set_trace(self._outer)

    def resumed(self) -> AbstractContextManager[None]:
        """A context in which it takes operations again."""
        context: AbstractContextManager[None] = core.set_current_trace(self.trace)
        return context

    @_hooks()
    def has_effects(self) -> bool:
        return bool(self._jaxpr([])[0].effects)

    def finish(self, outputs: Callable[[], list[Any]]) -> Callable[..., list[Any]]:
        """Trace `outputs` too, and return the whole as a function of the inputs."""
        with self.resumed():
            values = [jax.numpy.asarray(value) for value in outputs()]
        with _hooks():
            jaxpr, constants = self._jaxpr(values)
        return lambda *inputs: list(core.eval_jaxpr(jaxpr, constants, *inputs))

    def _jaxpr(self, values: list[Any]) -> Any:
        tracers = [self.trace.to_jaxpr_tracer(value, self._source) for value in values]
        return self.trace.to_jaxpr(tracers, self._debug.with_unknown_names(), self._source)


def _staged_code(*carried: Any) -> None:
    """What jax names as the traced function in its messages."""
