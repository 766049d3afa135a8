"""Code that is not converted never takes a placeholder for the items or the None it stands for."""

import numpy as np
import pytest
from comparing import assert_equal

from autograph_passes import StagingError, convert

jax = pytest.importorskip("jax")

PROGRAM = """
import collections, contextlib, copy, dataclasses, functools, itertools, operator, types, typing
import numpy as np
from autograph_passes import do_not_convert

def size(items):
    return len(items)

@do_not_convert
def opted_out(function, *args, **kwargs):
    return function(*args, **kwargs)

@do_not_convert
def is_unset(holder):
    return holder.best is None

@contextlib.contextmanager
def counted(items):
    yield len(items)

class Tokens(list):
    pass

class Pair(typing.NamedTuple):
    items: list
    score: int

@dataclasses.dataclass
class Record:
    items: list
    best: object = None

    def __post_init__(self):
        self.length = len(self.items)

    def __mul__(self, factor):
        return len(self.items) * factor

    @functools.cached_property
    def cached(self):
        return len(self.items)

    @property
    def limit(self):
        return self._limit

    @limit.setter
    def limit(self, items):
        self._limit = len(items)

    @do_not_convert
    def count(self):
        return len(self.items)

def program(x):
    items, best = [], None
    for value in x:
        if value > 0:
            items.append(value)
            best = value
    {statements}
    return result
"""
INPUTS = [np.float32(x) for x in ([1, 2, 3], [-1, -2, -3], [-1, 5, -3])]

STAGED = [
    "result = len(list(items)) + len(tuple(items)) + len(copy.copy(items))",
    "result = len(dict(key=items)['key']) + len(types.SimpleNamespace(a=items).a)",
    "result = len(Pair(items, 0).items) + len(Pair([], 0)._replace(items=items).items)",
    "outer = []; outer.append(items); outer.extend([items]); result = len(outer.pop())",
    "result = len({}.setdefault(0, items)) + len(typing.cast(list, items))",
    "result = Record(items).length",
    "result = dataclasses.replace(Record([]), items=items).length",
    "result = Record(items) * 2",
    "result = Record(items).cached",
    "record = Record([]); record.limit = items; result = record.limit",
    "result = functools.partial(size, items)()",
    "result = sum(map(bool, [items, [1]]))",
    "result = max([items], key=size) is items",
    "result = opted_out(abs, -2) + len(items)",
    "result = items > []",
    "result = [] in [[1, 2, 3, 4], 5] or [] in [items]",
    "with counted(items) as result: pass",
    "tokens = collections.UserList()\n    if x[0] > 0: tokens.append(1)\n    result = len(tokens)",
]
REFUSED = [
    "result = operator.length_hint(items)",
    "result = operator.truth(items)",
    "result = items.__len__()",
    "result = list.__len__(items)",
    "result = np.size(items)",
    "result = np.shape([items])[1]",
    "result = np.ones_like(a=items, dtype=int).sum()",
    "result = len(Tokens(items))",
    "tokens = Tokens(); tokens += items; result = len(tokens)",
    "queue = collections.deque(); queue.extend(items); result = len(queue)",
    "def each(): yield from items\n    result = sum(1 for _ in each())",
    "result = [items] == [[]]",
    "result = [items].count([])",
    "result = len(collections.UserList(items))",
    "result = opted_out(len, items)",
    "result = opted_out(size, items=items)",
    "result = Record(items).count()",
    "result = is_unset(Record([], best))",
    "result = functools.partial(operator.truth, items)()",
    "result = sum(map(operator.length_hint, [items]))",
    "result = len(list(filter(None, [items])))",
    "result = len(list(filter(size, [items])))",
    "result = len(sorted([[1, 2], items], key=size)[0])",
    "lists = [[], items]; lists.sort(); result = len(lists[0])",
    "rows = [[x[0]], [x[1]]]; row = rows[len(items) % 2]; rows[0][0] = x[2]; result = row[0]",
    "result = len(next(itertools.takewhile(size, [items]), [1, 2, 3, 4]))",
    "match items:\n        case []: result = 0\n        case _: result = 1",
    "match best:\n        case None: result = 0\n        case _: result = 1",
    "tokens = Tokens()\n    if x[0] > 0: tokens.append(1)\n    result = len(tokens)",
]


def program_with(load, statements):
    return load(PROGRAM.replace("{statements}", statements)).program


@pytest.mark.parametrize("statements", STAGED)
def test_pythons_answer(statements, load):
    program = program_with(load, statements)
    compiled = jax.jit(convert(program))
    for x in INPUTS:
        assert_equal(compiled(x), program(x), x)


@pytest.mark.parametrize("statements", REFUSED)
def test_refusal_with_the_users_line(statements, load):
    with pytest.raises(StagingError, match=r"program_\d+\.py:\d+: "):
        jax.make_jaxpr(convert(program_with(load, statements)))(INPUTS[0])
