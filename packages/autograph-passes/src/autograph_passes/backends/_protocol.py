"""What a framework provides so that Python's control flow can be staged in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any


class _Unset:
    def __repr__(self) -> str:
        return "UNSET"


# No value: nothing will read this one, so a back end puts zeros in its place.
UNSET: Any = _Unset()


@dataclass(frozen=True)
class Growth:
    """How a dimension grows in each iteration: by `step`, or if not `exact`, by at most that."""

    step: Any
    exact: bool
    # With `resizes_freely`, sizes of one group change together, each by `step` times one amount.
    group: int | None = None
    lower_bound: int | None = None


@dataclass(frozen=True, eq=False)
class Spec:
    """The type of one carried value."""

    # A size is None where the two branches of an `if` disagree on it.
    shape: tuple[Any, ...]
    dtype: Any
    # A Python number, which takes on the type and shape of the arrays that it meets.
    scalar: bool = False
    device: Any = None
    growth: dict[int, Growth] = field(default_factory=dict)
    # For messages: the file, the line and the variable.
    origin: str = ""


@dataclass(frozen=True)
class Carry:
    """What one run of a loop's body did to a carried value."""

    spec: Spec
    initial: Any
    before: Any
    after: Any


class Recording(ABC):
    """The operations of one branch or loop body. It records from its creation until `stop`."""

    # For a loop: the number of the iteration, from 0, and a stand-in for each carried value.
    iteration: Any = None
    inputs: Sequence[Any] = ()

    @abstractmethod
    def stop(self) -> None:
        """Go back to recording into the enclosing graph."""

    @abstractmethod
    def discard(self) -> None:
        """Forget a stopped recording."""


@dataclass(frozen=True)
class Branch:
    recording: Recording
    outputs: Sequence[Any]
    # True if the loop around the branch ends after it.
    leaves_loop: bool = False


@dataclass(frozen=True)
class Body:
    recording: Recording
    outputs: Sequence[Any]
    # Whether another iteration follows: a bool, plain or traced.
    go_on: Any
    # Values of which the loop returns one for each iteration.
    collected: Sequence[Any] = ()


class Backend(ABC):
    """A framework. Values that it is given may be its arrays, Python numbers or `UNSET`."""

    name: str
    # What it raises when Python asks a traced value for its contents.
    value_needed_errors: tuple[type[Exception], ...] = ()
    # Whether sizes may differ between branches and iterations.
    resizes = False
    # Whether a carried array may change size in any way. `relate_sizes` then replaces `growth`.
    resizes_freely = False
    # Whether `loop` takes `Body.collected`.
    collects = False

    @abstractmethod
    def is_tracing(self) -> bool:
        """Whether this thread is inside one of the framework's traces."""

    @abstractmethod
    def is_traced(self, value: object) -> bool:
        """Whether `value` belongs to the framework, and its contents are not known yet."""

    @abstractmethod
    def describe(self, value: object) -> Spec | None:
        """The type of an array or a number; None for anything else."""

    @abstractmethod
    def promote(self, first: Spec, second: Spec) -> Any:
        """The dtype that holds both."""

    @abstractmethod
    def convert(self, value: Any, kind: type) -> Any:
        """`bool(value)`, `int(value)` or `float(value)`: a scalar, traced unless it is known."""

    @abstractmethod
    def logical_not(self, test: Any) -> Any: ...

    @abstractmethod
    def select(self, test: Any, first: Any, second: Any) -> Any:
        """`first if test else second`, of two scalars."""

    @abstractmethod
    def record_branch(self, test: Any, taken_if: bool) -> Recording: ...

    @abstractmethod
    def cond(self, test: Any, then: Branch, otherwise: Branch, specs: Sequence[Spec]) -> list[Any]:
        """Stage an `if` from two stopped recordings, and return its outputs."""

    @abstractmethod
    def record_loop(self, specs: Sequence[Spec], initial: Sequence[Any], trips: Any) -> Recording:
        """Start on the body of a loop of at most `trips` iterations (None: no bound)."""

    @abstractmethod
    def loop(self, go: Any, body: Body) -> list[Any]:
        """Stage a loop that starts if `go`. Return the final values, then the collected lists."""

    def same_size(self, first: Any, second: Any) -> bool:
        return bool(first == second)

    def is_known_here(self, size: Any) -> bool:
        """False for a size that depends on values inside a stopped recording."""
        return True

    def growth(self, before: Any, after: Any) -> Growth | None:
        """How a size changed over one iteration, if `resizes` and the change can be staged."""
        return None

    def relate_sizes(self, carries: Sequence[Carry]) -> list[Spec]:
        """Each carry's spec, with a `growth` that allows for its change; the same one if it did."""
        return [carry.spec for carry in carries]

    def assume(self, test: Any) -> bool | None:
        """Settle a test on the inputs' shapes, and have the framework hold the inputs to it."""
        return None

    def check(self, test: Any, message: str) -> bool:
        """Make the graph fail with `message` unless `test` holds. False if it cannot."""
        return False

    def show(self, action: Callable[..., None], values: Sequence[Any]) -> None:
        """Call `action` on the values for `print`: when the graph runs, if the framework can."""
        action(*values)

    def run(self, call: Callable[[], Any]) -> Any:
        """Stands around the outermost call of a converted function."""
        return call()
