"""The plain data that passes between the operators and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any


class _Unset:
    def __repr__(self) -> str:
        return "UNSET"


# No value: nothing will read this one, so a back end puts zeros in its place.
UNSET: Any = _Unset()


@dataclass(frozen=True)
class Growth:
    """How one size of a carried array changes in each iteration.

    Args:
        step: The change. In a group, the factor on the group's common change.
        exact: Whether every iteration changes it by exactly `step`.
        group: The sizes that change together have the same number here.
        lower_bound: The least that the size can be, if that is known.
    """

    step: Any
    exact: bool
    group: int | None = None
    lower_bound: int | None = None


@dataclass(frozen=True, eq=False)
class Spec:
    """The type of one array or number.

    Args:
        shape: Its sizes. One is None where the values that the spec stands for disagree on it.
        dtype: The framework's element type.
        scalar: True for a Python number, which takes on the dtype and shape of arrays it meets.
        device: The framework's device, if it has any.
        growth: By axis, how a loop changes the size.
        origin: For messages: the file, the line and the variable.
    """

    shape: tuple[Any, ...]
    dtype: Any
    scalar: bool = False
    device: Any = None
    growth: dict[int, Growth] = field(default_factory=dict)
    origin: str = ""


@dataclass(frozen=True)
class Carry:
    """What one run of a loop's body did to a carried value.

    Args:
        spec: The type that the run assumed.
        initial: The value before the loop, or `UNSET`.
        before: The value with which the run began.
        after: The value with which it ended.
    """

    spec: Spec
    initial: Any
    before: Any
    after: Any


@dataclass(frozen=True, eq=False)
class Column:
    """A traced number of arrays or numbers, as a list holds them after a traced `append`.

    Args:
        spec: The type of one item. One size may be None: the items differ in it.
        arrays: Whatever `Backend.pack` made to hold the items.
        count: How many items there are.
    """

    spec: Spec
    arrays: Sequence[Any]
    count: Any


class Recording(ABC):
    """The operations of one branch or loop body. It records from its creation until `stop`.

    Attributes:
        iteration: For a loop, the traced number of the iteration, from 0.
        inputs: For a loop, a stand-in for each carried value.
    """

    iteration: Any = None
    inputs: Sequence[Any] = ()

    @abstractmethod
    def stop(self) -> None:
        """Go back to recording into the enclosing graph."""

    @abstractmethod
    def discard(self) -> None:
        """Forget a stopped recording."""

    def resumed(self) -> AbstractContextManager[None]:
        """A context in which a stopped recording takes more operations. `Backend.pack` needs it."""
        return nullcontext()


class Checkpoint(Recording):
    """A recording whose operations may also stay where they are. Until `stop`, they do."""

    @abstractmethod
    def keep(self) -> None:
        """Leave the operations of a stopped recording in the enclosing graph after all."""

    def can_be_undone(self) -> bool:
        """Whether discarding a stopped recording would leave no trace of it."""
        return True


@dataclass(frozen=True)
class Branch:
    """One side of a traced `if`.

    Args:
        recording: Its operations.
        outputs: A value for each output of the `if`. One that is `UNSET` will not be read.
        leaves_loop: True if the loop around the branch ends after it.
    """

    recording: Recording
    outputs: Sequence[Any]
    leaves_loop: bool = False


@dataclass(frozen=True)
class Body:
    """One iteration of a traced loop.

    Args:
        recording: Its operations.
        outputs: The next value of each carried one.
        go_on: Whether another iteration follows: a bool, plain or traced.
        collected: Values of which the loop returns one for each iteration.
    """

    recording: Recording
    outputs: Sequence[Any]
    go_on: Any
    collected: Sequence[Any] = ()
