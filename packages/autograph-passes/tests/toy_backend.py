"""A whole framework in a page, on the public protocol alone: lazy scalars and their evaluator."""

import contextlib
import operator

from autograph_passes import backends
from autograph_passes.backends import UNSET, Backend, Recording, Spec


class Lazy:
    """A scalar that is computed from a dict of the inputs' values."""

    def __init__(self, compute=None):
        self.compute = compute

    def __bool__(self):
        raise TypeError("the value of a Lazy is not known")

    __index__ = __bool__
    __hash__ = None


def evaluate(value, known):
    if not isinstance(value, Lazy):
        return 0 if value is UNSET else value
    if id(value) not in known:
        known[id(value)] = value.compute(known)
    return known[id(value)]


def apply(function, *operands):
    return Lazy(lambda known: function(*(evaluate(each, known) for each in operands)))


for _name in [
    "add",
    "sub",
    "mul",
    "floordiv",
    "mod",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "and",
    "xor",
]:
    _function = getattr(operator, f"__{_name}__")
    setattr(Lazy, f"__{_name}__", lambda a, b, f=_function: apply(f, a, b))
    setattr(Lazy, f"__r{_name}__", lambda a, b, f=_function: apply(f, b, a))


class ToyRecording(Recording):
    def __init__(self, initial=(), trips=None):
        self.initial, self.trips = initial, trips
        self.iteration, self.inputs = Lazy(), [Lazy() for _ in initial]

    def stop(self):
        pass

    def discard(self):
        pass


class ToyBackend(Backend):
    name = "toy"
    active = False

    @contextlib.contextmanager
    def tracing(self):
        before, self.active = self.active, True
        try:
            yield
        finally:
            self.active = before

    def trace(self, function, arity):
        """Trace `function` once, and return a function that runs the graph."""
        inputs = [Lazy() for _ in range(arity)]
        with self.tracing():
            outputs = function(*inputs)

        def run(*values):
            known = dict(zip(map(id, inputs), values, strict=True))
            return tuple(evaluate(output, known) for output in outputs)

        return run

    def is_tracing(self):
        return self.active

    def is_traced(self, value):
        return type(value) is Lazy

    def describe(self, value):
        return Spec((), "number", scalar=True) if type(value) in (Lazy, int, bool) else None

    def promote(self, first, second):
        return "number"

    def convert(self, value, kind):
        return apply(kind, value)

    def logical_not(self, test):
        return apply(operator.not_, test)

    def select(self, test, first, second):
        return Lazy(lambda known: evaluate(first if evaluate(test, known) else second, known))

    def record_branch(self, test, taken_if):
        return ToyRecording()

    def cond(self, test, then, otherwise, specs):
        pairs = zip(then.outputs, otherwise.outputs, strict=True)
        return [self.select(test, first, second) for first, second in pairs]

    def record_loop(self, specs, initial, trips):
        return ToyRecording(initial, trips)

    def loop(self, go, body):
        recording = body.recording

        def run(known):
            state = [evaluate(value, known) for value in recording.initial]
            going, trips, count = evaluate(go, known), evaluate(recording.trips, known), 0
            while going and (trips is None or count < trips):
                inner = known | dict(zip(map(id, recording.inputs), state, strict=True))
                inner[id(recording.iteration)] = count
                state = [evaluate(value, inner) for value in body.outputs]
                going, count = evaluate(body.go_on, inner), count + 1
            return state

        final = Lazy(run)
        return [apply(operator.itemgetter(index), final) for index in range(len(body.outputs))]


TOY = ToyBackend()
backends.register(TOY)
