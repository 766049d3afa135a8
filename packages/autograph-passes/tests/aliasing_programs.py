"""Seeded random programs with aliases, containers, flags and writes in place.

Staged, each must give eager's answer or be refused. The same text runs on Python integers, on jax
arrays and on tensors, where `+=` writes in place.
"""

import itertools
import random

from autograph_passes import StagingError

INPUTS = list(itertools.product((0, 1, 3), (0, 2, 5)))

_START = """
def bump(holder, amount):
    holder[0] += amount

def program(a, b):
    x, y, count, flag, other, maybe = a + 1, b * 2, 0, False, True, None
    first, second, log = [a + 2], [b + 3], [b + 1]
    chosen, record = second, {"value": a * 3}
"""
_END = (
    "    return x, y, count, flag + other, first[0], second[0], chosen[0], record['value'], TAIL\n"
)
_ARRAYS = ["x", "y", "x", "y", "first[0]", "chosen[0]", "record['value']"]


class AliasingProgram:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def choose(self, *options):
        return self.random.choice(options)

    def array(self):
        return self.choose(*_ARRAYS)

    def value(self):
        return f"({self.array()} + {self.choose('1', 'count', 'flag', self.array())}) % 7"

    def test(self):
        compared = f"{self.choose('a', 'b', self.array())} % 3 > {self.choose(0, 1)}"
        return self.choose(
            compared, compared, compared, "flag", "count % 2", f"other and {compared}"
        )

    def simple(self):
        lists = "first", "second", "chosen"
        return self.choose(
            f"{self.array()} = {self.value()}",
            f"{self.array()} = {self.value()}",
            f"{self.array()} = {self.array()}",
            f"{self.array()} += {self.choose('1', 'a')}",
            f"bump({self.choose(*lists)}, b)",
            f"chosen = {self.choose('first', 'second', '[x]', 'list(first)')}",
            f"record = {{'value': {self.array()}}}",
            f"count += {self.choose('1', 'flag', 'flag + other', '1 - other', 'len(log)')}",
            f"count += {self.array()} is {self.array()}",
            f"count += {self.choose('chosen is first', 'maybe is None')}",
            "count += {True: 1, False: 2}.get(flag, 5)",
            f"flag = {self.choose('True', 'not flag', 'other', 'count > 1')}",
            f"other {self.choose('= flag', '&= flag', '^= True', '= False')}",
            f"log.append({self.choose(self.value(), self.array())})",
            f"{self.array()} = log[-1]",
            f"maybe = {self.choose(self.value(), self.array(), 'None')}",
            "if maybe is not None: y = maybe + 1",
            "try: count += 6 // count\nexcept ZeroDivisionError: count += 2",
        ).split("\n")

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            kind = self.random.random() if depth else 1
            if kind < 0.3:
                lines += [f"if {self.test()}:", *self.block(depth - 1, in_loop)]
                if self.random.random() < 0.3:
                    lines += ["else:", *self.block(depth - 1, in_loop)]
            elif kind < 0.6:
                bound = self.choose("3", "a", "b % 3")
                lines += [f"for _ in range({bound}):", *self.block(depth - 1, True)]
                lines += [f"    if {self.test()}: break"] * (bound == "3")
            elif kind < 0.65 and in_loop:
                lines += [f"if {self.test()}: continue"]
            else:
                lines += self.simple()
        return ["    " + line for line in lines]

    def source(self):
        body = [*self.block(2, False), *self.block(1, False), *self.block(0, False)]
        tail = self.choose("len(log)", "sum(log)", "log[-1]", "0")
        return _START + "\n".join(body) + "\n" + _END.replace("TAIL", tail)


class SharedTensorProgram(AliasingProgram):
    """Only passes a few tensors from name to name, and writes to them in place."""

    def array(self):
        return self.choose("x", "y", "first[0]", "second[0]")

    def test(self):
        return f"{self.choose('a', 'b')} % 3 > {self.choose(0, 1)}"

    def simple(self):
        one, other, third = self.array(), self.array(), self.array()
        return [
            self.choose(
                f"{one} = {other}",
                f"{one} = {other} + 1",
                f"{one} = {other} = {self.choose(third, f'{third} + 2', 'log[0]')}",
                f"{one}, {other} = {other}, {one}",
                f"{one}, {other} = {other}, {other} + 3",
                f"{one} += 1",
            )
        ]

    def source(self):
        body = [*self.block(0, False), *self.block(2, False), f"    {self.array()} += 5"]
        return _START + "\n".join(body) + f"\n    return {self.array()}, {self.array()}\n"


class SharedListProgram(SharedTensorProgram):
    """The same, with lists of one item in place of the tensors."""

    def array(self):
        return self.choose("first", "second", "chosen", "log")

    def simple(self):
        one, other, third = self.array(), self.array(), self.array()
        return [
            self.choose(
                f"{one} = {other}",
                f"{one} = [{other}[0] + 1]",
                f"{one} = {other} = {self.choose(third, f'[{third}[0] + 2]')}",
                f"{one}, {other} = {other}, {one}",
                f"{one}[0] = {one}[0] + 1",
            )
        ]

    def source(self):
        written, *read = (f"{self.array()}[0]" for _ in range(3))
        body = [*self.block(0, False), *self.block(2, False), f"    {written} = {written} + 5"]
        return _START + "\n".join(body) + f"\n    return {', '.join(read)}\n"


def is_staged_correctly(program, stage, as_input):
    """False if `stage(program)` is refused. A wrong answer, or any other error, fails."""
    try:
        staged = stage(program)
    except StagingError:
        return False
    for args in INPUTS:
        actual, expected = (f(*map(as_input, args)) for f in (staged, program))
        assert [*map(int, actual)] == [*map(int, expected)], args
    return True
