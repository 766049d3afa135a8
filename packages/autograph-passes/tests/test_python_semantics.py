"""Inside a trace, with plain values, converted code is still the same Python."""

import asyncio
import functools
import sys
import traceback

import pytest

from autograph_passes import convert

pytestmark = pytest.mark.usefixtures("in_trace")

PROGRAMS = {
    "locals": """
        def main():
            a = 1
            for i in range(3):
                if i and a < i + 1 < 5:
                    return sorted(locals()), dir(), "%(a)s" % vars(), eval("a + i")
    """,
    "generators": """
        def numbers(limit):
            for i in range(limit):
                if i % 2:
                    continue
                if (sent := (yield i)) or i > 4:
                    return sent
        def outer():
            yield (yield from numbers(9)) or "done"
        def main():
            return list(outer())
    """,
    "super and private names": """
        class Base:
            def get(self):
                return 1
        class _Child(Base):
            __step = 10
            def get(self):
                __total = 0
                for _ in range(2):
                    if self.__step:
                        __total += super().get() and self.__step
                return __total, __class__.__name__, (lambda: self.__step)()
        def main():
            return _Child().get()
    """,
    "class bodies": """
        def main():
            size = 2
            class Local:
                double = size * 2 if size else 0
                def method(self):
                    if size:
                        return type(self).__qualname__, self.method.__qualname__
            return Local.double, Local().method()
    """,
    "clashing names and shadowed builtins": """
        ag = "global"
        def main(result=1, returned=2, broke_1=3, if_1=4, loop_1=5):
            def len(value):
                return "shadowed"
            for range in [1, 2]:
                if range:
                    break
            if result:
                return ag, result, returned, broke_1, if_1, loop_1, len([])
    """,
    "argument order": """
        log = []
        def note(value):
            log.append(value)
            return value
        def main():
            keep = lambda *a, **k: log.append((a, k))
            note(keep)(note(1), k=note(2), *note([3]), **note({"j": 4}))
            return log[1:]
    """,
    "defaults and decorators run once, outside": """
        log = []
        def mark(function):
            log.append(function.__name__)
            return function
        @mark
        def helper(items=[], *, size=len(log)):
            items.append(size)
            return list(items)
        def main():
            helper()
            return helper(), log
    """,
    "lambdas on one line": """
        first, second = lambda x: x or "first", lambda x: lambda y: x and y or "second"
        def main():
            return first(0), second(1)(0), second(1)(2)
    """,
    "exception groups": """
        def main():
            seen = []
            for i in range(2):
                try:
                    raise ExceptionGroup("both", [KeyError(), ValueError()])
                except* KeyError:
                    seen.append("key" if i else None)
                except* ValueError:
                    seen.append("value")
            return seen
    """,
    "walrus in a comprehension": """
        def main():
            kept = [last for x in ([1, 5] if 0 < len("a") < 2 else []) if 0 < (last := x * 2) < 5]
            return kept, last
    """,
    "builtins and their errors": """
        def attempt(call):
            try:
                return call()
            except Exception as error:
                return type(error), str(error)
        def main():
            return [attempt(call) for call in (
                lambda: max([], default=3), lambda: min([]), lambda: max(1), lambda: max(1, 1.0),
                lambda: min("b", "A", key=str.lower), lambda: int("11", base=2), lambda: len(3),
                lambda: list(enumerate("ab", start=2)), lambda: list(zip("a", "bc", strict=True)),
                lambda: range(1.5), lambda: any([0, "", 3]), lambda: all([]), lambda: bool(),
            )]
    """,
    "membership, identity and powers": """
        def main():
            nan, numbers, k = float("nan"), iter([1, 2, 3]), 2
            found = [nan in [nan], 2 in numbers, 2 not in numbers, "b" in "abc", 0 < k in {2}]
            match found[0], k:
                case True, int():
                    return found, found[1] is True, k is not False, 2**-k, 2 ** (-k + 3)
    """,
    "an iterator is asked once": """
        class Once:
            asked = count = 0
            def __iter__(self):
                self.asked += 1
                return self
            def __next__(self):
                self.count += 1
                return self.count
        def main():
            first, second = Once(), Once()
            for item in first:
                if item == 3:
                    break
            def find():
                for item in second:
                    1 / (2 - item)
            try:
                find()
            except ZeroDivisionError:
                return first.asked, first.count, second.asked, second.count
    """,
    "nineteen nested loops": "def main():\n"
    + "".join(f"{' ' * depth}for i{depth} in range(1):\n" for depth in range(1, 20))
    + f"{' ' * 20}if i1 == 0: return 'inside'\n",
    "a long chain of elif": "def main(x=299):\n if x == 0: return 0\n"
    + "".join(f" elif x == {i}: return {i}\n" for i in range(1, 300)),
}
if sys.version_info >= (3, 12):
    PROGRAMS["type parameters"] = """
        def first[T: int](items: list[T]) -> T:
            type Pair[U] = tuple[U, T]
            class Box[V]:
                def get[W](self, value: W):
                    return value or V.__name__
            for item in items:
                if item:
                    text = f"{item!r:>{len(items)}} {"nested"}"
                    return text, T.__name__, Pair.__name__, Box().get(0)
        def main():
            return first([0, 2])
    """
if sys.version_info >= (3, 13):
    PROGRAMS["type parameter defaults"] = """
        def main():
            def inner[T = int, *Ts = *tuple[int], **P = [int]]():
                return T.__default__ if T else None
            return inner()
    """


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PROGRAMS)
def test_same_as_the_original(name, load):
    assert convert(load(PROGRAMS[name]).main)() == load(PROGRAMS[name]).main()


def test_coroutines():
    async def numbers():
        for i in range(5):
            if i == 3:
                return
            yield i

    async def total():
        found = 0
        async for number in numbers():
            if number and await asyncio.sleep(0, True):
                found += number
        return found

    assert asyncio.run(convert(total)()) == 3
    assert asyncio.iscoroutinefunction(convert(total))


@convert
def depth(n):
    for _ in range(1):
        if n > 0:
            return 0 if n < 0 else n and 1 + depth(n - 1)
    return 0


def test_recursion_400_deep_at_the_default_limit():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    try:
        assert depth(400) == 400
    finally:
        sys.setrecursionlimit(limit)


def test_traceback_shows_the_users_lines():
    def divide(values):
        for value in values:
            if value < 5:
                return 1 / value
        return None

    with pytest.raises(ZeroDivisionError) as caught:
        convert(functools.partial(divide, [7, 0]))()
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.name, last.line) == (__file__, "divide", "return 1 / value")
