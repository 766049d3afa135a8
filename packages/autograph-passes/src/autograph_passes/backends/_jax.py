"""The jax back end: branches become `cond`, bounded loops `scan`, and others `while_loop`."""

import itertools
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from autograph_passes.backends import _jax_internals as internals
from autograph_passes.backends._protocol import Backend, Function
from autograph_passes.backends._types import UNSET, Body, Branch, Column, Recording, Spec

# `scan` can be differentiated but never ends early, so longer bounds get `while_loop`.
LONGEST_SCAN = 100_000

_TRANSFORMS = frozenset(
    {"jit", "vmap", "pmap", "grad", "value_and_grad", "jacfwd", "jacrev", "hessian", "jvp", "vjp"}
    | {"checkpoint", "remat", "scan", "map", "fori_loop", "while_loop", "cond", "tree_map"}
    | {"associative_scan", "switch"}
)
_JOINING = frozenset({"stack", "concatenate", "concat", "vstack", "hstack", "array", "asarray"})
_MATH_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"}
_NUMBERS = (bool, int, float, complex)
# For each recording's trace, whether its code really runs. Under `vmap` both branches do, so
# a `print` or an `assert` has to ask.
_reached: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class _Recording(Recording):
    def __init__(self, specs: Sequence[Spec] = ()) -> None:
        self.outer_reached = _reached.get(internals.current_trace(), lambda: True)
        self.trace = internals.OpenTrace([(s.shape, s.dtype, _is_weak(s)) for s in specs])

    def runs_if(self, test: Callable[[], Any]) -> None:
        outer = self.outer_reached
        _reached[self.trace.trace] = lambda: jnp.logical_and(outer(), test())

    def stop(self) -> None:
        self.trace.pause()

    def discard(self) -> None:
        _reached.pop(self.trace.trace, None)

    def resumed(self) -> AbstractContextManager[None]:
        return self.trace.resumed()

    def as_function(self, outputs: Callable[[], list[Any]]) -> Callable[..., list[Any]]:
        self.discard()
        return self.trace.finish(outputs)


class _LoopRecording(_Recording):
    def __init__(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> None:
        self.specs, self.initial, self.trips = [_counter_spec(), _FLAG, *specs], initial, trips
        super().__init__(self.specs)
        self.iteration, going, *self.inputs = self.trace.inputs
        self.runs_if(lambda: going)


def _counter_spec() -> Spec:
    return Spec((), jnp.result_type(int), scalar=True)


_FLAG = Spec((), np.dtype(bool))


class _JaxBackend(Backend):
    name = "jax"
    value_needed_errors = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)
    collects = packs = True
    staged_names = _JOINING

    is_tracing = staticmethod(internals.is_tracing)

    def is_traced(self, value: object) -> bool:
        # Under `grad` alone a tracer knows its value, and Python can branch on it as usual.
        return issubclass(type(value), jax.core.Tracer) and not internals.is_concrete(value)

    def describe(self, value: object) -> Spec | None:
        is_numpy = isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biufc"
        if not (is_numpy or isinstance(value, jax.Array) or type(value) in _NUMBERS):
            return None
        kind = jax.typeof(value)
        return Spec(
            kind.shape, kind.dtype, type(value) is bool or (kind.weak_type and not kind.shape)
        )

    def promote(self, first: Spec, second: Spec) -> Any:
        if first.dtype == second.dtype:
            return first.dtype
        weak = [
            spec.dtype.type(0).item() if spec.scalar else spec.dtype for spec in (first, second)
        ]
        return jnp.result_type(*weak)

    def convert(self, value: Any, kind: type) -> Any:
        if value.size != 1:
            raise (ValueError if kind is bool else TypeError)(
                f"{kind.__name__}() of an array of shape {value.shape} is ambiguous. "
                "Use .any() or .all(), or pick one element."
            )
        return _cast(value.reshape(()), Spec((), jnp.result_type(kind), scalar=True))

    def logical_not(self, test: Any) -> Any:
        return jnp.logical_not(test)

    def select(self, test: Any, first: Any, second: Any) -> Any:
        return jnp.where(test, first, second)

    def record_branch(self, test: Any, taken_if: bool) -> Recording:
        recording = _Recording()
        recording.runs_if(lambda: test == taken_if)
        return recording

    def cond(self, test: Any, then: Branch, otherwise: Branch, specs: Sequence[Spec]) -> list[Any]:
        def function(branch: Branch) -> Callable[..., list[Any]]:
            assert isinstance(branch.recording, _Recording)
            return branch.recording.as_function(lambda: _cast_all(branch.outputs, specs))

        recordings: list[Any] = [then.recording, otherwise.recording]
        if not specs and not any(recording.trace.has_effects() for recording in recordings):
            for recording in recordings:
                recording.discard()
            return []
        return list(lax.cond(test, function(then), function(otherwise)))

    def record_loop(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> Recording:
        return _LoopRecording(specs, initial, trips)

    def loop(self, go: Any, body: Body) -> list[Any]:
        recording = body.recording
        assert isinstance(recording, _LoopRecording)
        specs, trips = recording.specs, recording.trips

        def outputs() -> list[Any]:
            carried = _cast_all([recording.iteration + 1, body.go_on, *body.outputs], specs)
            return [*carried, *map(jnp.asarray, body.collected)]

        step = recording.as_function(outputs)
        initial = _cast_all([0, go, *recording.initial], specs)
        never_stops = go is True and body.go_on is True
        if type(trips) is not int or (trips > LONGEST_SCAN and not never_stops):
            bounded = trips is not None and not (type(trips) is int and trips >= 2**31)
            final = lax.while_loop(
                lambda state: state[1] & (state[0] < trips) if bounded else state[1],
                lambda state: step(*state),
                initial,
            )
            return list(final[2:])

        def scanned(state: list[Any], _: None) -> tuple[list[Any], list[Any]]:
            if not never_stops:
                return lax.cond(state[1], step, lambda *same: list(same), *state), []
            results = step(*state)
            return results[: len(specs)], results[len(specs) :]

        final, stacks = lax.scan(scanned, initial, length=trips)
        return [*final[2:], *map(jnp.unstack, stacks)]

    def pack(self, parts: Sequence[Any], spec: Spec, capacity: int | None) -> Sequence[Any]:
        """One buffer of `capacity` rows, filled from the start."""
        assert capacity is not None
        buffer, count = jnp.zeros((capacity, *spec.shape), spec.dtype), 0
        for is_column, (*group,) in itertools.groupby(parts, lambda part: type(part) is Column):
            if is_column:
                blocks = [(column.arrays[0], column.count) for column in group]
            else:
                blocks = [(jnp.stack([_cast(row, spec) for row in group]), len(group))]
            for block, length in blocks:
                block = block.astype(spec.dtype)
                if type(count) is int and count == 0 and len(block) == capacity:
                    buffer = block
                elif capacity:
                    buffer = buffer.at[count + jnp.arange(len(block))].set(block, mode="drop")
                count = count + length
        return [buffer]

    def column_item(self, column: Column, index: Any) -> Any:
        return _cast(lax.dynamic_index_in_dim(column.arrays[0], index, keepdims=False), column.spec)

    def column_sum(self, column: Column) -> Any:
        (buffer,) = column.arrays
        is_filled = jnp.expand_dims(jnp.arange(len(buffer)) < column.count, range(1, buffer.ndim))
        total = jnp.where(is_filled, buffer, 0).sum(0)
        return _cast(total, replace(column.spec, dtype=total.dtype))

    def column_order(self, column: Column, descending: bool) -> Column:
        order = jnp.argsort(column.arrays[0].reshape(-1), descending=descending)
        filled_first = order[jnp.argsort(order >= column.count)]
        return Column(_counter_spec(), [filled_first], column.count)

    def math(self, name: str, operands: Sequence[Any]) -> Any:
        result = getattr(jnp, _MATH_NAMES.get(name, name))(*operands)
        return _cast(result, Spec((), result.dtype, scalar=True))

    def staged_form(self, function: Function) -> Function | None:
        if getattr(jnp, function.__name__, None) is not function:
            return None

        def join(*args: Any, **kwargs: Any) -> Any:
            if any(type(each) is Column for each in (*args, *kwargs.values())):
                raise _TracedLength
            return function(*args, **kwargs)

        return join

    def with_callbacks(self, function: Function, convert: Function) -> Function | None:
        name = getattr(function, "__name__", None)
        if name not in _TRANSFORMS or not str(function.__module__).startswith("jax"):
            return None

        def converted(value: Any) -> Any:
            if name == "switch" and type(value) in (list, tuple):
                return type(value)(map(convert, value))
            return convert(value)

        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*map(converted, args), **{k: converted(v) for k, v in kwargs.items()})

        return call

    def explain(self, error: Exception) -> str | None:
        if not isinstance(error, _TracedLength):
            return None
        return (
            "the length of this list depends on a traced value, and jax has no array of such a "
            "length. Use `len`, an index, `sum` or `for`, or write into an array made beforehand."
        )

    def check(self, test: Any, message: str) -> bool:
        def fail_unless(holds: Any) -> None:
            if not holds:
                raise AssertionError(message)

        _at_run_time(fail_unless, test)
        return True

    def show(self, action: Callable[..., None], values: Sequence[Any]) -> None:
        places = [index for index, value in enumerate(values) if self._holds_tracer(value)]
        if not places and internals.current_trace() not in _reached:
            return action(*values)
        leaves, structure = jax.tree.flatten([values[index] for index in places])
        traced = [index for index, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)]
        texts = ["" if index in places else str(value) for index, value in enumerate(values)]
        fixed = [None if index in traced else leaf for index, leaf in enumerate(leaves)]

        def fill_in(*arrays: Any) -> None:
            known = dict(zip(traced, arrays, strict=True))
            filled = jax.tree.unflatten(
                structure, [known.get(at, leaf) for at, leaf in enumerate(fixed)]
            )
            shown = dict(zip(places, filled, strict=True))
            action(*(shown.get(index, text) for index, text in enumerate(texts)))

        return _at_run_time(fill_in, *(leaves[index] for index in traced), ordered=True)

    def _holds_tracer(self, value: Any) -> bool:
        if isinstance(value, (list, tuple, dict)):
            items = value.values() if isinstance(value, dict) else value
            return any(self._holds_tracer(item) for item in items if item is not value)
        return isinstance(value, jax.core.Tracer)


class _TracedLength(TypeError):
    """The program asks for an array whose length is traced."""


def _at_run_time(action: Callable[..., None], *values: Any, ordered: bool = False) -> None:
    def run(reached: Any, *arrays: Any) -> None:
        if reached:
            action(*arrays)

    reached = _reached.get(internals.current_trace(), lambda: True)
    jax.debug.callback(run, reached(), *values, ordered=ordered)


def _is_weak(spec: Spec) -> bool:
    return spec.scalar and spec.dtype.kind != "b"


def _cast(value: Any, spec: Spec) -> Any:
    if value is UNSET:
        value = jnp.zeros(spec.shape, spec.dtype)
    if not jnp.issubdtype(spec.dtype, jax.dtypes.prng_key):
        value = internals.convert_element_type(value, spec.dtype, _is_weak(spec))
    return value if value.shape == spec.shape else jnp.broadcast_to(value, spec.shape)


def _cast_all(values: Sequence[Any], specs: Sequence[Spec]) -> list[Any]:
    return [_cast(value, spec) for value, spec in zip(values, specs, strict=True)]


BACKEND = _JaxBackend()
