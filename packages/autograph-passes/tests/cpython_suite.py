"""`python cpython_suite.py MODULE [converted]`: run CPython's tests of a standard module.

With `converted`, every function of the module runs its converted code. The last line printed is
JSON: the tests that failed, and how many tests ran and functions were converted.
"""

import importlib
import io
import json
import sys
import types
import unittest
import warnings

from autograph_passes._conversion import convert_function


def functions_of(module):
    """Each function defined in `module`, with the object and the name that hold it."""
    classes = {each for each in vars(module).values() if isinstance(each, type)}
    for holder in [module, *(cls for cls in classes if cls.__module__ == module.__name__)]:
        for name, value in list(vars(holder).items()):
            function = getattr(value, "__func__", value)
            if isinstance(function, types.FunctionType) and function.__globals__ is vars(module):
                yield holder, name, value, function


def convert_module(module):
    twins = {}
    for holder, name, value, function in functions_of(module):
        if function not in twins:
            twin = twins[function] = convert_function(function, recursive=True, asked=True)
            assert twin is not function
            twin.__dict__.update(function.__dict__)
            twin.__doc__, twin.__annotations__ = function.__doc__, function.__annotations__
        twin = twins[function]
        setattr(holder, name, twin if value is function else type(value)(twin))
    return len(twins)


def main(name, converted=None):
    module = importlib.import_module(name)
    with warnings.catch_warnings(action="error"):
        count = convert_module(module) if converted else 0
    suite = unittest.defaultTestLoader.loadTestsFromName(f"test.test_{name.replace('.', '')}")
    result = unittest.TextTestRunner(io.StringIO()).run(suite)
    failed = {test.id(): text for test, text in result.failures + result.errors}
    print(json.dumps({"failed": failed, "ran": result.testsRun, "converted": count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
