"""A task sees the values that the script had. The oracle is the plain function, in the script."""

import json
import textwrap

import pytest

ENDING = """
import component_sdk, json, sys
try:
    seen = component_sdk.run(step, dask=sys.argv[1] or None).outputs["Output"]
except component_sdk.Error as error:
    seen = str(error)
print(json.dumps([seen, step.python_func()]))
"""
SCRIPTS = {
    "objects that were changed, parsed or drawn": """
        import argparse, collections, dataclasses, decimal, fractions, random, time
        from os import environ as env
        class Settings:
            started = time.time()
            def __init__(self): self.rate = 0.1
        @dataclasses.dataclass
        class Batch:
            size: int
            def __post_init__(self): self.size *= 2
        def tune(settings): settings.rate = 0.5
        SETTINGS, BATCH, COUNTS = Settings(), Batch(4), collections.Counter()
        tune(SETTINGS)
        list(map(COUNTS.update, ["ab", "b"]))
        parser = argparse.ArgumentParser()
        parser.add_argument("--share", type=fractions.Fraction)
        args = parser.parse_args(["--share", "3/4"])
        DRAWN, RNG, PRICE = random.sample(range(99), 5), random.Random(), decimal.Decimal("1.10")
        LEVEL = env.get("LEVEL", "low")
        def main():
            global LEVEL
            LEVEL = "high"
        main()
        @dsl.component
        def step() -> str:
            own = [SETTINGS.rate, Settings.started, BATCH, LEVEL]
            return repr([own, COUNTS, args.share, DRAWN, RNG.random(), PRICE])
    """,
    "one object under two names": """
        import logging
        log = logging.getLogger(__name__)
        QUEUE = []
        STATE = {"queue": QUEUE}
        @dsl.component
        def step() -> str:
            QUEUE.append(log.debug('adding'))
            return repr(STATE)
    """,
    "an own module that the script changed or shadowed": """
        import sys
        sys.path.insert(0, "patched")
        import config, units
        def main():
            config.RATE = 0.5
            config.LIMITS["depth"] = 4
        main()
        @dsl.component
        def step() -> str:
            return repr([config.RATE, config.LIMITS, units.FACTOR])
    """,
    "everything inside one try": """
        try:
            import math
            HALF = 0.5
            @dsl.component
            def step() -> str:
                return str(math.sqrt(HALF))
        except KeyboardInterrupt:
            pass
    """,
    "notebook cells": """
        import linecache
        CELLS = [
            "import re\\nWORD, N = re.compile('[a-z]+'), 1\\ndef first(n=N): return n",
            "@dsl.component\\ndef step() -> str: return repr([WORD.findall('ab 12'), first(), N])",
            "WORD, N = re.compile('[0-9]+'), 2",
        ]
        for number, text in enumerate(CELLS):
            name = f"<cell-{number}>"
            linecache.cache[name] = (len(text), None, text.splitlines(True), name)
            exec(compile(text, name, "exec"))
    """,
}
REFUSED = {
    "HOLDER": """
        import os, threading
        class Holder:
            def __init__(self): self.lock, self.rate = threading.Lock(), 1
        HOLDER = Holder() if os.cpu_count() else None
        setattr(HOLDER, "rate", 2)
        @dsl.component
        def step() -> str:
            return str(HOLDER.rate)
    """,
    "config.LIMITS": """
        import config
        config.LIMITS.update(depth=4)
        @dsl.component
        def step() -> str:
            return str(config.LIMITS)
    """,
}


def run_script(project, text):
    project.write("config.py", "RATE, LIMITS = 0.1, {'depth': 3}")
    project.write("units.py", "FACTOR = 1")
    project.write("patched/units.py", "FACTOR = 1000")
    project.write("flow.py", textwrap.dedent(text) + ENDING)
    address = project.dask.scheduler.address if project.dask else ""
    return json.loads(project.script("flow.py", address))


@pytest.mark.parametrize("case", SCRIPTS)
def test_a_task_gives_what_the_script_gives(project, case):
    seen, expected = run_script(project, SCRIPTS[case])
    assert seen == expected


@pytest.mark.parametrize("name", REFUSED)
def test_a_value_that_cannot_travel_is_named(local_project, name):
    assert f"'{name}' cannot go with the component" in run_script(local_project, REFUSED[name])[0]
