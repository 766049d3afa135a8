"""Expressions, and specs that are wrong."""

import json
import operator
import random
from pathlib import Path

import pytest

import component_sdk
from component_sdk import compiler, dsl
from component_sdk._runner.flow.expressions import evaluate, parse

COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def test_random_conditions_agree_with_python():
    generator = random.Random(0)
    numbers = [0, -1, 2**53, 2**53 + 1, 0.5, -1e-07, 1e22]
    texts = ["", "a", "it's", '"', "\\", "&& ||", "é😀\n"]
    values = {}

    def condition(depth):
        if not depth:
            pool = generator.choice([numbers, texts])
            name, symbol = f"pipelinechannel--{len(values)}", generator.choice(list(COMPARISONS))
            values[name], constant = generator.choice(pool), generator.choice(pool)
            spelled = generator.choice([repr, json.dumps])(constant)
            text = f"inputs.parameter_values['{name}'] {symbol} {spelled}"
            return text, COMPARISONS[symbol](values[name], constant)
        (a, x), (b, y), (c, z) = (condition(depth - 1) for _ in range(3))
        return generator.choice(
            [(f"!({a}) && ({b})", not x and y), (f"({a}) || ({b}) && ({c})", x or (y and z))]
        )

    for _ in range(300):
        text, expected = condition(generator.randrange(3))
        assert evaluate(text, {"inputs": {"parameter_values": values}}) is expected, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("true == 1", False),
        ("int('3') == 3.0", True),
        ("int(null) == 3", False),
        ("""parseJson('{"k": [1, 2]}')["k"][1]""", 2),
        ("size('abc') > 2 && 'b' in 'abc'", True),
    ],
)
def test_expressions(text, expected):
    assert evaluate(text, {}) == expected


@pytest.mark.parametrize("text", ["", "1 +", "(1", "a[", "'open", "a b", "__import__('os')"])
def test_an_unreadable_expression_is_refused(text):
    with pytest.raises(component_sdk.SpecError, match="cannot read the expression"):
        parse(text)


@dsl.component
def step():
    pass


@dsl.pipeline
def pair():
    step().after(step())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("taskInfo:", "triggerPolicy: {condition: 1 ==}\n        taskInfo:", "unexpected end"),
        ("  container:", "  resolver:", "is no container or importer"),
    ],
)
def test_a_graph_that_cannot_run_is_refused_before_anything_is_stored(root, old, new, message):
    path = Path("pair.yaml")
    compiler.Compiler().compile(pair, path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(component_sdk.SpecError, match=message):
        component_sdk.run(path, root=root)
    assert not root.exists()


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"containers": "docker"}, {"debug": True, "dask": "address"}]
)
def test_wrong_options_are_refused(root, options):
    with pytest.raises(component_sdk.ArgumentError, match=next(iter(options))):
        component_sdk.run(pair, root=root, **options)


def test_a_long_chain_needs_no_deep_stack(root):
    @dsl.pipeline
    def chain():
        task = step()
        for _ in range(500):
            task = step().after(task)

    for state in ("ran", "cached"):
        assert [task.state for task in component_sdk.run(chain, root=root).tasks] == [state] * 501
