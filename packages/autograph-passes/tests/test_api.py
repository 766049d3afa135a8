"""`convert`, `do_not_convert` and `to_code`, on the toy back end."""

import ast
import functools
import inspect
import json
import subprocess
import sys

import pytest
from toy_backend import TOY

import autograph_passes
from autograph_passes import (
    AutographWarning,
    ConversionError,
    convert,
    do_not_convert,
    passes,
    to_code,
)


def sign(x):
    """The sign."""
    if x < 0:
        return (-1,)
    return (1,)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Signs:
    def __call__(self, x):
        return sign(x)

    @convert
    def decorated(self, x):
        return (-1 if x < 0 else 1,)

    @convert
    @classmethod
    def of_class(cls, x):
        return sign(x)


TARGETS = {
    "function": convert(sign),
    "twice": convert(convert(sign)),
    "lambda": convert(lambda x: (1 if x >= 0 else -1,)),
    "object": convert(Signs()),
    "bound method": convert(Signs().__call__),
    "decorated method": Signs().decorated,
    "class method": Signs.of_class,
    "partial": convert(functools.partial(Signs.__call__, None)),
    "wrapped": convert(logged(sign)),
    "wrapped, not recursive": convert(recursive=False)(logged(sign)),
    "converted callee": convert(lambda x: Signs().decorated(x), recursive=False),
}


@pytest.mark.parametrize("name", TARGETS)
def test_every_kind_of_target(name):
    staged = TOY.trace(TARGETS[name], arity=1)
    assert [staged(-2), staged(2), TARGETS[name](-2)] == [(-1,), (1,), (-1,)]


def running_code():
    return sys._getframe().f_code if True else None


def test_the_original_runs_outside_a_trace_and_conversions_are_cached():
    assert convert(running_code)() is running_code.__code__
    with TOY.tracing():
        assert convert(running_code)() is not running_code.__code__
        assert convert(running_code)() is convert(lambda: running_code())()


def test_metadata_is_kept():
    assert (convert(sign).__name__, convert(sign).__doc__) == ("sign", "The sign.")
    assert inspect.signature(convert(sign)) == inspect.signature(sign)


def test_callees_that_run_as_they_are(in_trace):
    namespace = {"sys": sys}
    exec("def sourceless(): return sys._getframe().f_code", namespace)
    sourceless = namespace["sourceless"]
    opted_out = do_not_convert(lambda: sys._getframe().f_code)
    assert convert(lambda: sourceless())() is sourceless.__code__
    assert convert(lambda: opted_out())() is opted_out.__code__
    assert convert(lambda: running_code(), recursive=False)() is running_code.__code__
    assert autograph_passes.operators.callee(json.dumps) is json.dumps


def test_asking_for_a_function_without_source(in_trace):
    function = eval("lambda x: x + 1")
    with pytest.warns(AutographWarning, match="source of `<lambda>` cannot be found"):
        assert convert(function)(1) == 2
    with pytest.raises(ConversionError, match="cannot be found"):
        to_code(function)


def test_converting_above_a_decorator_that_hides_the_function():
    with pytest.warns(AutographWarning, match="Put @convert beneath"):
        convert(functools.cache(sign))


def test_an_edited_file_is_not_taken_for_the_loaded_function(load, in_trace):
    module = load("def add(x):\n    return x + 1\n")
    with open(module.__file__, "w") as file:
        file.write("def add(x):\n    return x - 1\n")
    with pytest.warns(AutographWarning, match="differs from its source"):
        assert convert(module.add)(1) == 2


@pytest.mark.parametrize("target", [3, Signs])
def test_what_is_not_a_function(target):
    with pytest.raises(ConversionError, match=r"convert\(\) takes a function"):
        convert(target)


def test_returns_pass_leaves_one_return_at_the_end_of_each_function():
    def outer(items):
        def inner(x):
            with open(x):
                if x:
                    return

        for item in items:
            try:
                return item, inner(item)
            finally:
                while item:
                    return None  # noqa: B012
        return None

    tree = ast.parse(to_code(outer, passes=[passes.returns]))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    returns = [node for node in ast.walk(tree) if isinstance(node, ast.Return)]
    assert len(functions) == 2
    assert set(returns) == {function.body[-1] for function in functions}


def test_calls_pass_leaves_some_calls_alone():
    def function(x, default=len("outside")):  # noqa: B008
        import pdb

        if str(x):
            breakpoint()
            pdb.set_trace()

    code = to_code(function, passes=["calls"])
    assert code.count("ag.callee") == 1
    assert "if ag.callee(str)(x):" in code


def test_unknown_pass():
    with pytest.raises(ConversionError, match=r"no pass 'loops'\. The passes: returns, "):
        to_code(sign, passes=["loops"])


def test_import_loads_no_framework():
    code = "import sys, autograph_passes; print({'jax', 'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
