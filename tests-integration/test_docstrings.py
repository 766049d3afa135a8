"""`help()` teaches the API: public docstrings explain every argument, and their examples run."""

import doctest
import importlib
import inspect
import pkgutil
import shutil
from functools import cached_property
from pathlib import Path

import docstring_parser
import pytest

PACKAGES = ["autograph_passes", "component_sdk", "nmt_inputters", "onnx_io", "translator"]
TRAINED_MODEL = Path(__file__).parents[1] / "packages/translator/tests/stored/version-2/model.onnx"


def public_modules(name):
    module = importlib.import_module(name)
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_modules(f"{name}.{found.name}")


def is_ours(value, package):
    return (getattr(value, "__module__", None) or "").partition(".")[0] == package


def members(cls, package):
    for base in filter(lambda base: is_ours(base, package), cls.__mro__):
        for name in vars(base):
            member = inspect.getattr_static(cls, name)
            if isinstance(member, cached_property):
                member = member.func
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if not name.startswith("_") and inspect.isfunction(member) and is_ours(member, package):
                yield member


def public_surface(package):
    """Each function, class, method and property that some `__all__` leads to, by its name."""
    surface = {}
    for module in public_modules(package):
        for name in getattr(module, "__all__", []):
            value = getattr(module, name)
            if (inspect.isfunction(value) or inspect.isclass(value)) and is_ours(value, package):
                inner = members(value, package) if inspect.isclass(value) else []
                surface |= {f"{v.__module__}.{v.__qualname__}": v for v in [value, *inner]}
    return surface


def unexplained_arguments(value):
    function = value.__init__ if inspect.isclass(value) else value
    if not inspect.isfunction(function) or function.__module__ in ("typing", "enum"):
        return set()
    explained = {
        parameter.arg_name.lstrip("*")
        for text in (inspect.getdoc(value), inspect.getdoc(function))
        for parameter in docstring_parser.parse(text, docstring_parser.Style.GOOGLE).params
        if parameter.description
    }
    names = {name for name in inspect.signature(function).parameters if name[0] != "_"}
    return names - explained - {"self", "cls"}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_argument_is_explained(package):
    faults = {
        name: unexplained_arguments(value) if inspect.getdoc(value) else "no docstring"
        for name, value in public_surface(package).items()
    }
    assert faults
    assert {name: fault for name, fault in faults.items() if fault} == {}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_examples_run(package, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for name, value in public_surface(package).items():
        example = doctest.DocTestParser().get_doctest(value.__doc__ or "", {}, name, None, None)
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        if package == "translator":
            shutil.copy(TRAINED_MODEL, "model.onnx")
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


def test_an_unexplained_argument_is_found():
    def scale(x, factor):
        """Scale.

        Args:
            x: A number.
        """

    assert unexplained_arguments(scale) == {"factor"}
