"""Seeded random programs, to be compared with what CPython makes of them."""

import random

PRELUDE = """
class Loud:
    def __init__(self, log, value):
        self.log, self.value = log, value
    def __bool__(self):
        self.log.append(("truth", self.value))
        return bool(self.value % 2)
    def __repr__(self):
        return f"Loud({self.value})"

class Manager:
    def __init__(self, log, swallows, raises):
        self.log, self.swallows, self.raises = log, swallows, raises
    def __enter__(self):
        self.log.append("enter")
    def __exit__(self, kind, error, traceback):
        self.log.append(("exit", kind and kind.__name__))
        if self.raises:
            raise KeyError
        return self.swallows

def note(log, value):
    log.append(value)
    return value

def items(log, count):
    try:
        for item in range(count):
            log.append(("item", item))
            yield item
    finally:
        log.append("closed")

def bump(box, amount):
    if amount % 3 == 0:
        return 1
    box["total"] = (box["total"] + amount) % 17
    return 2
"""


class _Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def choose(self, *options):
        option = self.random.choice(options)
        return option() if callable(option) else option

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def variable(self):
        return self.choose("a", "b", "c")

    def small(self):
        return self.random.randrange(4)

    def number(self, depth=2):
        if depth == 0:
            return self.choose(self.variable, self.variable, lambda: str(self.small()))

        def inner():
            return self.number(depth - 1)

        return self.choose(
            inner,
            lambda: f"({inner()} {self.choose('+', '-', '*')} {inner()}) % 7",
            lambda: f"({inner()} + {inner()}) % 5",
            lambda: f"({inner()} if {self.test(depth - 1)} else {inner()})",
            lambda: f"({inner()} {self.choose('and', 'or')} {inner()})",
            lambda: f"{self.choose('min', 'max')}({inner()}, {inner()})",
            lambda: f"({self.variable()} := {inner()})",
            lambda: self.own_number(inner),
        )

    def test(self, depth=2):
        def compare():
            left = self.number(max(depth - 1, 0))
            return f"{left} {self.choose('<', '>', '==', '!=')} {self.number(0)}"

        if depth == 0:
            return compare()
        return self.choose(
            compare,
            compare,
            lambda: f"{compare()} <= {self.number(depth - 1)}",
            lambda: f"not ({self.test(depth - 1)})",
            lambda: f"({self.test(depth - 1)} {self.choose('and', 'or')} {self.test(depth - 1)})",
            self.own_test,
        )

    def block(self, depth, in_loop):
        count = self.random.randint(1, 3)
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def maybe(self, header, depth, in_loop):
        return [header, *self.block(depth, in_loop)] if self.random.random() < 0.4 else []

    def statement(self, depth, in_loop):
        def jump():
            return self.choose(self.returning, *(["break", "continue"] * 2 * in_loop))

        simple = [
            lambda: [f"{self.variable()} = {self.number()}"],
            lambda: [f"{self.variable()} = {self.number()}"],
            lambda: [f"if {self.test(1)}:", f"    {jump()}"],
            lambda: self.own_statement(jump),
        ]
        if depth == 0:
            return self.choose(*simple)
        depth -= 1

        def branch():
            lines = [f"if {self.test()}:", *self.block(depth, in_loop)]
            lines += [f"    {jump()}"] if self.random.random() < 0.2 else []
            lines += self.maybe(f"elif {self.test()}:", depth, in_loop)
            return lines + self.maybe("else:", depth, in_loop)

        def for_loop():
            lines = [f"for {self.choose('_', self.variable)} in {self.iterable()}:"]
            return lines + self.block(depth, True) + self.maybe("else:", depth, in_loop)

        def while_loop():
            fuel = self.fresh("fuel")
            lines = [f"{fuel} = 3", f"while {fuel} > 0 and {self.test(1)}:", f"    {fuel} -= 1"]
            return lines + self.block(depth, True) + self.maybe("else:", depth, in_loop)

        compound = [branch, branch, for_loop, while_loop, *self.own_compounds(depth, in_loop)]
        return self.choose(*simple, *compound)


class PlainProgram(_Program):
    """Any Python goes, and every side effect is logged."""

    def source(self, name):
        body = self.block(3, False) + self.block(2, False)
        return "\n".join([f"def {name}(log, a, b, c):", *body, ""])

    def own_number(self, inner):
        return self.choose(
            lambda: f"note(log, {inner()})",
            lambda: f"(lambda: note(log, {self.variable()}) or 1)()",
            lambda: f"sum([x for x in range(3) if x and {self.variable()}])",
        )

    def own_test(self):
        return f"Loud(log, {self.number(0)})"

    def returning(self):
        return self.choose("return", "return None", "return a, b", f"return {self.number(1)}")

    def iterable(self):
        return self.choose(f"range({self.small()})", f"items(log, {self.small()})", "[c, 1]")

    def own_statement(self, jump):
        return self.choose(
            lambda: [f"note(log, {self.number()})"],
            lambda: [f"note(log, {self.number()})"],
            lambda: [jump()],
            lambda: [f"if {self.test(0)}:", f"    raise {self.choose('KeyError', 'ValueError')}"],
            lambda: [f"assert {self.test(1)}, note(log, 'message')"],
            lambda: [f"if {self.test(0)} and {self.test(0)}:", f"    del {self.variable()}"],
            lambda: [f"log.append(lambda: {self.variable()})"],
        )

    def own_compounds(self, depth, in_loop):
        def try_():
            lines = ["try:", *self.block(depth, in_loop)]
            handled = self.random.random() < 0.6
            if handled:
                lines += [f"except {self.choose('KeyError', 'Exception as error')}:"]
                lines += self.block(depth, in_loop) + self.maybe("else:", depth, in_loop)
            if not handled or self.random.random() < 0.4:
                lines += ["finally:", *self.block(depth, in_loop)]
            return lines

        def with_():
            managers = [
                f"Manager(log, {self.small() < 2}, {self.small() == 0})"
                for _ in range(self.random.randint(1, 2))
            ]
            return [f"with {', '.join(managers)}:", *self.block(depth, in_loop)]

        def closure():
            name = self.fresh("inner")
            lines = [f"def {name}(a=note(log, b)):", "    nonlocal b, c", *self.block(depth, False)]
            return [*lines, f"note(log, {name}())"]

        def match():
            lines = [f"match {self.number(1)}:", "    case 0 | 1:"]
            lines += ["    " + line for line in self.block(depth, in_loop)]
            lines += [f"    case c if {self.test(1)}:"]
            return lines + ["    " + line for line in self.block(depth, in_loop)]

        return [try_, try_, with_, closure, match]


class StageableProgram(_Program):
    """Integers only, so that any of its tests may be traced."""

    def source(self, name, depth=3):
        body = self.block(depth, False) + self.block(1, False)
        start = [f"def {name}(a, b):", "    c = 1", "    box = {'total': 0}"]
        return "\n".join([*start, *body, f"    {self.returning()}", ""])

    def own_number(self, inner):
        return f"bump(box, {inner()})"

    def own_test(self):
        return self.variable()

    def returning(self):
        return f"return {self.number(1)}, {self.variable()}, box['total']"

    def iterable(self):
        return self.choose(
            f"range({self.small() + 1})",
            f"range({self.variable()} % 4)",
            f"range({self.variable()} % 4, -1, -2)",
            "[c, 1, 2]",
        )

    def own_statement(self, jump):
        name = self.fresh("temporary")
        leave = [f"if {self.test(0)}:", f"    {jump()}"]
        return [f"{name} = {self.number(1)}", *leave, f"box['total'] = {name}"]

    def own_compounds(self, depth, in_loop):
        def closure():
            name = self.fresh("inner")
            lines = [f"def {name}():", "    nonlocal a, b, c", *self.block(depth, False)]
            return [*lines, f"    {self.returning()}", f"c = {name}()[0]"]

        def finally_():
            return ["try:", *self.block(depth, in_loop), "finally:", "    b = (b + c) % 5"]

        return [closure, finally_]
