"""What a framework provides so that Python's control flow can be staged in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from autograph_passes.backends._types import (
    Body,
    Branch,
    Carry,
    Checkpoint,
    Column,
    Recording,
    Spec,
)

Function = Callable[..., Any]


class Backend(ABC):
    """A framework. Values that it is given may be its arrays, Python numbers or `UNSET`.

    The abstract methods stage `if` and loops. Each of the others adds one feature.

    Attributes:
        name: The framework's name, for messages.
        value_needed_errors: What it raises when Python asks a traced value for its contents.
        resizes: Whether sizes may differ between branches and iterations.
        collects: Whether `loop` takes `Body.collected`.
        packs: Whether it has `pack`, `column_item` and `column_sum`, for lists of traced length.
        staged_names: The names of the functions for which `staged_form` may have an answer.
        number_types: The types of traced values that always stand for a Python number.
        array_types: The types whose attributes are not part of the program's state.
    """

    name: str
    value_needed_errors: tuple[type[Exception], ...] = ()
    resizes = False
    collects = False
    packs = False
    staged_names: frozenset[str] = frozenset()
    number_types: tuple[type, ...] = ()
    array_types: tuple[type, ...] = ()

    @abstractmethod
    def is_tracing(self) -> bool:
        """Whether this thread is inside one of the framework's traces."""

    @abstractmethod
    def is_traced(self, value: object) -> bool:
        """Whether a value belongs to the framework, and its contents are not known yet.

        Args:
            value: Any object.
        """

    @abstractmethod
    def describe(self, value: object) -> Spec | None:
        """The type of an array or a number; None for anything else.

        Args:
            value: Any object.
        """

    @abstractmethod
    def promote(self, first: Spec, second: Spec) -> Any:
        """The dtype that holds two values.

        Args:
            first: The type of one.
            second: The type of the other.
        """

    @abstractmethod
    def convert(self, value: Any, kind: type) -> Any:
        """`bool(value)`, `int(value)` or `float(value)`: a scalar, traced unless it is known.

        Args:
            value: A traced value.
            kind: `bool`, `int` or `float`.
        """

    @abstractmethod
    def logical_not(self, test: Any) -> Any:
        """`not test`.

        Args:
            test: A traced bool.
        """

    @abstractmethod
    def select(self, test: Any, first: Any, second: Any) -> Any:
        """`first if test else second`.

        Args:
            test: A traced bool.
            first: A scalar, plain or traced.
            second: Another.
        """

    @abstractmethod
    def record_branch(self, test: Any, taken_if: bool) -> Recording:
        """Start to record one side of an `if`.

        Args:
            test: The traced bool of the `if`.
            taken_if: The value of `test` for which this side runs.
        """

    @abstractmethod
    def cond(self, test: Any, then: Branch, otherwise: Branch, specs: Sequence[Spec]) -> list[Any]:
        """Stage an `if` from two stopped recordings, and return its outputs.

        Args:
            test: A traced bool.
            then: The side that runs if it holds.
            otherwise: The side that runs if not.
            specs: The type of each output.
        """

    @abstractmethod
    def record_loop(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> Recording:
        """Start to record the body of a loop.

        Args:
            specs: The type of each carried value.
            initial: Their values before the loop.
            trips: The most iterations, plain or traced. None if there is no bound.
        """

    @abstractmethod
    def loop(self, go: Any, body: Body) -> list[Any]:
        """Stage a loop. Return the final values, and then a list for each collected one.

        Args:
            go: Whether the first iteration runs: a bool, plain or traced.
            body: The stopped recording and its outputs.
        """

    def checkpoint(self) -> Checkpoint | None:
        """Mark the graph, so that a loop's first iteration can be taken back. None if it cannot."""
        return None

    def opaque(self, value: Any) -> Any:
        """A number in the test of a `while`, with what is known of its range forgotten.

        Args:
            value: A traced value, such as a size that the framework takes to be positive.
        """
        return value

    def same_size(self, first: Any, second: Any) -> bool:
        """Whether two sizes are certain to be equal.

        Args:
            first: A size, plain or symbolic.
            second: Another.
        """
        return bool(first == second)

    def is_known_here(self, size: Any) -> bool:
        """False for a size that depends on values inside a stopped recording.

        Args:
            size: A size, plain or symbolic.
        """
        return True

    def growth(self, before: Any, after: Any) -> Any:
        """The `Growth` of one size in a loop with a bound, or None if that cannot be staged.

        Args:
            before: The size before an iteration.
            after: The size after it.
        """
        return None

    def relate_sizes(self, carries: Sequence[Carry], trips: Any) -> list[Spec | None]:
        """With `resizes`, the specs that allow for what a run of a loop's body did to sizes.

        By default it asks `growth` about each size alone.

        Args:
            carries: What happened to each carried value.
            trips: The loop's bound, or None.

        Returns:
            For each value: its own spec if that already allows for the change, a new one with
            another `growth`, or None if the change cannot be staged.
        """

        def revised(carry: Carry) -> Spec | None:
            growth = dict(carry.spec.growth)
            before, after = self.describe(carry.before), self.describe(carry.after)
            if before is None or after is None or before.scalar or after.scalar:
                return carry.spec if all(map(self.is_known_here, carry.spec.shape)) else None
            for axis, (old, new) in enumerate(zip(before.shape, after.shape, strict=True)):
                known = growth.get(axis)
                if known or not self.same_size(old, new):
                    found = None if trips is None else self.growth(old, new)
                    if not found or (known and not self.same_size(known.step, found.step)):
                        return None
                    growth[axis] = known if known and not known.exact else found
            return carry.spec if growth == carry.spec.growth else replace(carry.spec, growth=growth)

        return list(map(revised, carries))

    def pack(self, parts: Sequence[Any], spec: Spec, capacity: int | None) -> Sequence[Any]:
        """The `Column.arrays` that hold several items.

        Args:
            parts: Arrays, numbers and `Column`s, in order. There may be none.
            spec: The type that holds every item.
            capacity: The most items. With `resizes` it is None, and the first size of the last
                array has to be their exact number.
        """
        raise NotImplementedError

    def column_item(self, column: Column, index: Any) -> Any:
        """One item of a column.

        Args:
            column: The items.
            index: From 0 and below their count, plain or traced.
        """
        raise NotImplementedError

    def column_sum(self, column: Column) -> Any:
        """The sum of a column's items.

        Args:
            column: Items of one shape.
        """
        raise NotImplementedError

    def column_slice(self, column: Column, part: slice) -> Column | None:
        """Some of a column's items, or None if the framework cannot take them.

        Args:
            column: The items.
            part: Which of them. Its bounds may be traced.
        """
        return None

    def column_array(self, column: Column) -> Any:
        """A column's items stacked into one array, or None if the framework cannot.

        Args:
            column: The items.
        """
        return None

    def column_order(self, column: Column, descending: bool) -> Column | None:
        """The indices that sort a column, with equal items in their order; or None if it cannot.

        Args:
            column: Items of one element each.
            descending: Whether the greatest comes first.
        """
        return None

    def math(self, name: str, operands: Sequence[Any]) -> Any:
        """A function of Python's `math`, as a Python number. None if the framework lacks it.

        Args:
            name: The function's name, such as `sqrt`; or `round`, with ties to even.
            operands: Floats, of which at least one is traced.
        """
        return None

    def staged_form(self, function: Function) -> Function | None:
        """What to call in place of one of the framework's functions, or None.

        In its arguments a list of traced length is a `Column`, and it may return one.

        Args:
            function: A callable whose name is in `staged_names`.
        """
        return None

    def with_callbacks(self, function: Function, convert: Function) -> Function | None:
        """A framework's callable that calls the user's code, with that code converted; or None.

        Args:
            function: A library function or a callable object that converted code is calling.
            convert: Gives what to call in place of a callable.
        """
        return None

    def convert_module(self, module: object, convert: Function) -> Any:
        """The converted twin of one of the framework's modules; None for any other object.

        Args:
            module: What the user gave to `convert`.
            convert: Converts a function.
        """
        return None

    def explain(self, error: Exception) -> str | None:
        """What to tell the user, with their own line, in place of an error of the framework's.

        Args:
            error: What has ended the trace.
        """
        return None

    def assume(self, test: Any) -> bool | None:
        """Settle a test on the inputs' shapes, and have the framework hold the inputs to it.

        Args:
            test: A traced bool.

        Returns:
            Its value for the example inputs, or None if it depends on data.
        """
        return None

    def check(self, test: Any, message: str) -> bool:
        """Make the graph fail unless a test holds. Return False if the framework cannot.

        Args:
            test: A traced bool.
            message: What the failure should say.
        """
        return False

    def show(self, action: Callable[..., None], values: Sequence[Any]) -> None:
        """Run a `print`: when the graph runs, if the framework can.

        Args:
            action: Prints the values that it is given.
            values: Its arguments, of which some may be traced.
        """
        action(*values)

    def run(self, call: Callable[[], Any]) -> Any:
        """Make the outermost call of a converted function, and return its result.

        Args:
            call: The function with its arguments bound.
        """
        return call()
