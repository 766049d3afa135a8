"""What goes with a component. The oracle is CPython, calling the function in its own module."""

import linecache
import subprocess
import sys
import textwrap
import warnings

import pytest
from authoring_helpers import PRELUDE, compiled

from component_sdk import DefinitionError, compiler
from component_sdk._files.loading import load_ir
from component_sdk._ir.command import fingerprint, imported_modules, read_program
from component_sdk._targets import find_target

CASES = {
    "helpers, imports and constants": """
        import os.path, json as j
        import xml.dom, xml.sax.saxutils
        from math import *
        from collections import OrderedDict as Ordered, deque
        BASE = 2; NAMES = {"b", "a"}
        LIMITS: dict = {"top": float("inf"), "pair": (1,)}
        LIMITS["more"] = b"x"
        def first(n): return second(n) if n else 0
        @component
        def step() -> str:
            parts = [first(2), os.path.join("a", "b"), j.dumps(1), Ordered(), floor(pi), LIMITS]
            return repr([parts, sorted(NAMES), xml.sax.saxutils.escape("<")])
        def second(n): return BASE * first(n - 1) + LATE
        LATE = 5
    """,
    "classes": """
        import abc, dataclasses, enum, typing
        size = 3
        class Base(abc.ABC):
            size = size
            def name(self): return type(self).__name__
        class Mode(enum.Enum):
            FAST = 1
        @dataclasses.dataclass(frozen=True)
        class Child(Base):
            mode: "Mode" = Mode.FAST
            def name(self): return super().name() + "!"
        class Point(typing.NamedTuple):
            x: int
        Child.extra = 4
        DEFAULT = Child()
        @component
        def step() -> str:
            return repr([DEFAULT.name(), DEFAULT.mode, DEFAULT.size, DEFAULT.extra, Point(1)])
    """,
    "objects that later statements change": """
        import collections, functools, logging, re
        PATTERN = re.compile(
            "a+",  # a comment
        )
        log = logging.getLogger("x")
        log.setLevel(17)
        COUNTS = collections.Counter()
        for letter in "aab":
            COUNTS[letter] += 1
        HANDLERS = {}
        def register(function):
            HANDLERS[function.__name__] = function
            return function
        @register
        def one(): return 1
        def two(): return 2
        register(two)
        @functools.singledispatch
        def kind(value): return "any"
        @kind.register(int)
        def _(value): return "int"
        @component
        def step() -> str:
            calls = [function() for function in HANDLERS.values()]
            return repr([PATTERN.findall("aa"), log.level, COUNTS, calls, kind(1), kind("")])
    """,
    "functions made in other ways": """
        import functools
        def multiplier(n):
            def multiply(x): return n * x
            return multiply
        double, triple = multiplier(2), multiplier(3)
        square = lambda x: x * x
        add_one = functools.partial(sum, start=1)
        @functools.cache
        def cached(): return 7
        alias = cached
        def redefined(): return "old"
        def redefined(): return "new"
        def shout(f): return lambda: f().upper()
        def quiet(): return "a"
        quiet = shout(quiet)
        @shout
        def loud(): return "b"
        def same(): return 1
        same = functools.cache(same)
        @component
        def step() -> str:
            first = [double(1), triple(1), square(3), add_one([1]), alias(), cached.cache_info()[2]]
            return repr([first, redefined(), quiet(), loud(), same.cache_info()[2]])
    """,
    "names that were bound again": """
        import collections
        def version(): return 1
        first, size = version, 1
        QUEUE = collections.deque(maxlen=size)
        def version(): return 2
        size = 2
        @component
        def step() -> str:
            return repr([first(), version(), QUEUE.maxlen, size])
    """,
    "a default whose name was bound again": """
        rate = 1
        def helper(n=rate): return n, rate
        rate = 2

        @component
        def step() -> str:
            return repr(helper())
    """,
    "a registry of subclasses": """
        class Base:
            known = []
            def __init_subclass__(cls): Base.known.append(cls.__name__)
        class Child(Base): pass
        class Grandchild(Child): pass
        @component
        def step() -> str:
            return repr(Base.known)
    """,
    "conditional definitions": """
        import sys, typing
        try:
            import no_such_module as codec
            FOUND = True
        except ImportError as error:
            import json as codec
            FOUND = error.name
        try:
            from no_such_module import fast
        except ImportError:
            def fast(): return "slow"
        if typing.TYPE_CHECKING:
            from no_such_module import Thing
        if sys.maxsize > 1:
            def which(x: "Thing" = None): return "wide"
        else:
            def which(): return "narrow"
        @component
        def step() -> str:
            return repr([codec.dumps(1), FOUND, which(), fast()])
    """,
    "a factory's arguments and locals": """
        import dataclasses, math, pathlib, re
        @dataclasses.dataclass
        class Settings:
            rate: float
        def negate(x): return -x
        def make(n, settings, function, library, own, folder):
            import string
            pattern = re.compile("b" * n)
            class Local:
                value = n
            def inner(): return Local.value + later
            @component
            def made(x: int = n) -> str:
                text = \'''
        flush left
            and not\'''
                first = [x, settings, function(4), library.e, own(1), inner(), folder.name]
                return repr([first, pattern.pattern, string.digits, text])
            later = 10
            return made
        step = make(2, Settings(0.5), math.sqrt, math, negate, pathlib.Path("a/b"))
        make(3, Settings(1), abs, re, negate, None)
    """,
    "decorators of every shape": """
        import functools
        def twice(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs): return function(*args, **kwargs) * 2
            return wrapper
        def mine(function): return dsl.component(function, base_image=IMAGE)
        IMAGE = "def step(): pass"
        @(lambda made: made)
        @(
            mine  # def step():
        )
        # @not_one
        @twice
        def step(
        ) -> str: return "é"
    """,
    "a decorator called by hand": """
        def plain() -> str:
            return "a"
        step = component(base_image=\'''
        def nothing(): pass\''')(plain)
    """,
    "another component's function": """
        @component(packages_to_install=["unused"])
        def other(n: int) -> int:
            return n + 1
        @component
        def step(n: int = 2) -> str:
            return str(other.python_func(n=n)) + (step.python_func(n - 1) if n else "")
    """,
    "state in globals": """
        _model = None
        RATE = 1
        def load():
            global _model, loads
            _model, loads = object(), 1
            return type(_model).__name__
        def configure():
            global RATE
            RATE = 2
        configure()
        @component
        def step() -> str:
            return repr([load(), loads, RATE])
    """,
    "a long table that is computed": """
        SQUARES = [n * n for n in range(50_000)]
        @component
        def step() -> str:
            return str(SQUARES[-1])
    """,
    "constants that only the author can compute": """
        import argparse, datetime, uuid
        STAMP = uuid.uuid4()
        STARTED = datetime.datetime.now(datetime.UTC)
        FIRST_LINE = open(__file__).readline()
        options = argparse.ArgumentParser().parse_args([], argparse.Namespace(n=1))
        @component
        def step() -> str:
            return repr([STAMP, STARTED + datetime.timedelta(1), FIRST_LINE, options.n])
    """,
    "names that only look global": """
        value = sum = open(__file__)
        value.close()
        @component
        def step(value: int = 1) -> str:
            import json as sum
            return repr([[value for value in "a"], (lambda value: value)(2), sum.dumps(value)])
    """,
}


def program_of(component):
    (executor,) = component.pipeline_spec["deploymentSpec"]["executors"].values()
    return read_program(executor["container"]["command"])


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"], ids=["", "future"])
@pytest.mark.parametrize("case", CASES)
def test_a_bundle_gives_what_the_module_gives(case, future, module, backend):
    source = module(future + PRELUDE + textwrap.dedent(CASES[case]))
    assert backend.value(source.step) == source.step.python_func()


def test_postponed_annotations_of_local_classes(module, backend):
    source = module("""
        from __future__ import annotations
        from component_sdk import dsl

        def make():
            import dataclasses
            from typing import Literal, NamedTuple

            @dataclasses.dataclass
            class Inner:
                n: int

            @dataclasses.dataclass
            class Settings:
                inner: Inner

            class Outputs(NamedTuple):
                text: str
                settings: Settings

            @dsl.component
            def step(
                settings: Settings, model: dsl.Output[dsl.Model], mode: Literal["a"] = "a"
            ) -> Outputs:
                return repr(settings), settings
            return step
    """)
    values = backend.run(source.make(), {"settings": {"inner": {"n": 1}}})["parameterValues"]
    assert values == {"text": "Settings(inner=Inner(n=1))", "settings": {"inner": {"n": 1}}}


def test_only_what_is_used_goes(module):
    source = module(f"""{PRELUDE}
import json, yaml
SECRET = "unused"
def unused(): return yaml
@component
def step() -> str:
    return json.dumps(1)
if __name__ == "__main__":
    print(json)
""")
    assert (
        program_of(source.step).source
        == "import json\ndef step() -> str:\n    return json.dumps(1)\n"
    )


def test_the_environment_is_read_where_the_task_runs(module, backend, monkeypatch):
    text = f"""{PRELUDE}
import os, platform
TOKEN = os.environ["TOKEN"]
MACHINE = platform.node()
def make():
    headers = {{"auth": "Bearer " + TOKEN}}
    @component
    def step() -> str:
        return headers["auth"] + MACHINE[:0]
    return step
step = make()
"""
    salts = []
    for token in ("first-secret", "second-secret"):
        monkeypatch.setenv("TOKEN", token)
        step = module(text).step
        assert token not in program_of(step).source
        salts.append(load_ir(step).origins["exec-step"].salt)
    assert salts[0] != salts[1]
    assert "platform.node()" in program_of(step).source
    assert (
        backend.run(step, env={"TOKEN": "theirs"})["parameterValues"]["Output"] == "Bearer theirs"
    )


def test_what_a_script_sets_goes_and_what_it_does_stays(tmp_path, backend):
    text = """
        import argparse, collections, dataclasses, logging
        from component_sdk import compiler
        @dataclasses.dataclass
        class Settings:
            rate: float = 1
        class Limits:
            depth: int = 3

        SETTINGS, COUNTS, log = Settings(), collections.Counter(), logging.getLogger("x")
        @component
        def max(): pass
        @component
        def step() -> list:
            return [SETTINGS.rate, COUNTS["a"], max(options.n, 0), log.name, Limits.depth]
        def main():
            SETTINGS.rate, Limits.depth = 0.5, 4
            compiler.Compiler().compile(step, "step.yaml")
        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("n", type=int)
            options = parser.parse_args()
            COUNTS["a"] = options.n
            log.info("compiling %s", step)
            main()
    """
    (tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(text))
    subprocess.run([sys.executable, "script.py", "7"], cwd=tmp_path, check=True)
    assert backend.value(tmp_path / "step.yaml") == [0.5, 7, 7, "x", 4]


def test_additional_funcs_from_another_file(module, backend):
    library = module("SCALE = 3\ndef scale(n):\n    return n * SCALE\n")
    text = f"""{PRELUDE}
import sys
library = sys.modules[{library.__name__!r}]
@component(additional_funcs=[library.scale])
def step() -> int:
    return scale(2)
"""
    assert backend.value(module(text).step) == 6


def test_the_cells_of_a_notebook(backend, monkeypatch):
    namespace = {"__name__": "__main__"}
    cells = [
        "import json as j, dataclasses\nfrom math import floor\nfrom component_sdk import dsl",
        "@dataclasses.dataclass\nclass Base:\n    n: int = 1\nSCALE = Base(2)",
        "class Child(Base):\n    pass\ndef helper(x=Child()):\n    return x.n * SCALE.n",
        "@dsl.component\ndef step(b: Base = Base(3)) -> str:\n"
        "    return j.dumps(helper() + floor(b.n))",
    ]
    for number, cell in enumerate(cells):
        name = f"<cell-{number}>"
        monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
        exec(compile(cell, name, "exec"), namespace)
    assert backend.value(namespace["step"]) == "5"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_saved_on_windows(encoding, tmp_path, backend):
    text = PRELUDE + 'A = "é"\n\x0c\n@component\ndef step() -> str:\n\treturn A + """\n"""'
    declared = "# coding: latin-1\n" if encoding == "latin-1" else ""
    path = tmp_path / f"saved_{encoding[0]}.PY"
    path.write_text(declared + text, encoding=encoding, newline="\r\n")
    assert backend.value(find_target(str(path))) == "é\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log = open(__file__)", "'log'.*open TextIOWrapper"),
        ("log = (n for n in [1])", "'log'.*generator"),
        ("", r"'log'.*not defined \(used at .*bad\.py:\d+"),
        ("globals()['log'] = object()", "'log'.*no assignment"),
        (
            "log = None\ndef start():\n    global log\n    log = object()\n[start()]",
            "'log'.*was set",
        ),
        ("@component\ndef one(): pass\n@pipeline\ndef log(): one()", "'log'.*Pipeline"),
    ],
)
def test_what_cannot_go_is_an_error_at_compile_time(text, message, module, tmp_path):
    source = module(f"{PRELUDE}@component\ndef step():\n    print(log)\n{text}\n", name="bad")
    with pytest.raises(DefinitionError, match=rf"bad\.py:3: {message}"):
        compiled(source.step, tmp_path / "step.yaml")
    if text.startswith("log = open"):
        source.log.close()


def test_a_variable_of_an_enclosing_function_cannot_be_assigned(module):
    text = "def make(n=0):\n    @component\n    def step():\n        nonlocal n; n += 1\n"
    with pytest.raises(DefinitionError, match="nonlocal 'n'"):
        load_ir(module(PRELUDE + text + "    return step").make())


def test_a_function_without_source():
    namespace = {}
    exec(PRELUDE + "@component\ndef step(): pass", namespace)
    with pytest.raises(DefinitionError, match="no source"):
        load_ir(namespace["step"])


def test_an_edit_after_the_import_changes_nothing(module, tmp_path, backend):
    source = module(PRELUDE + "@component\ndef step() -> int:\n    return 1\n", name="edited")
    (tmp_path / "edited.py").write_text("broken (")
    assert backend.value(source.step) == 1


def test_the_fingerprint_follows_the_code_and_not_its_place(module):
    def of(text):
        return fingerprint(program_of(module(PRELUDE + text).step))

    text = "N = 1\ndef helper(): return N\n@component\ndef step() -> int:\n    return helper()\n"
    assert of(text) == of("\n# A note.\nunused = 2\n" + text.replace("()\n", "( )  # why\n"))
    assert len({of(text), of(text.replace("= 1", "= 2")), of(text.replace("n N", "n -N"))}) == 3


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Makes `own_package.steps` out of a component's options, beside a module that it imports."""
    folder = tmp_path / "own_package"
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "tools.py").write_text("ONE = 1")
    monkeypatch.syspath_prepend(tmp_path)

    def make(options):
        body = "def step() -> int:\n    from . import tools\n    return ONE + tools.ONE\n"
        text = f"{PRELUDE}from .tools import ONE\n@component({options})\n{body}"
        (folder / "steps.py").write_text(text)
        return __import__("own_package.steps").steps.step

    yield make
    for name in [name for name in sys.modules if name.startswith("own_package")]:
        del sys.modules[name]


def test_the_users_other_modules_stay_imports(package, backend, tmp_path):
    step = package("")
    assert {"own_package", "own_package.tools"} <= set(imported_modules(program_of(step)))
    assert load_ir(step).origins["exec-step"].import_root == str(tmp_path)
    output = backend.run(step, python=[sys.executable, "-S"], cwd=tmp_path)
    assert output["parameterValues"] == {"Output": 2}


@pytest.mark.parametrize(
    ("options", "warns"),
    [
        ("", True),
        ("packages_to_install=['numpy']", True),
        ("base_image='python:3.12-slim'", True),
        ("packages_to_install=['Own-Package>=1']", False),
        ("packages_to_install=['git+https://git.example/team/own-package.git@main']", False),
        ("packages_to_install=['dist/own_package-1.0-py3-none-any.whl']", False),
        ("packages_to_install=['.']", False),
        ("base_image='registry.example/mine'", False),
        ("target_image='registry.example/mine'", False),
    ],
)
def test_compile_warns_when_nothing_supplies_a_module(options, warns, package, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compiler.Compiler().compile(package(options), tmp_path / "step.yaml")
    assert ["'own_package'" in str(warning.message) for warning in caught] == [True] * warns
    assert all(warning.filename == __file__ for warning in caught)
