"""Tell the user's code from the standard library's and the frameworks'."""

import functools
import os
import sys
import sysconfig
from types import FunctionType

from autograph_passes._transformers import CONVERTED_MODULES

# The attribute that `do_not_convert` sets.
OPTED_OUT = "_autograph_passes_do_not_convert"

# Their objects are never looked into.
_CORE = frozenset(
    {"autograph_passes", "jax", "jaxlib", "ml_dtypes", "numpy", "sympy", "torch"}
    | {"_pytest", "pluggy", "IPython", "ipykernel"}
)
# Written to be traced as they are, but their objects may hold state, as a cache does.
_TRACEABLE = frozenset(
    {"chex", "einops", "equinox", "flax", "haiku", "optax", "scipy"}
    | {"onnx", "onnxscript", "torchaudio", "torchvision", "transformers"}
)
# Logging has effects, but none that the program can see.
_PURE = frozenset(
    {"abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses"}
    | {"enum", "functools", "heapq", "itertools", "logging", "math", "operator", "re", "typing"}
    | {"types", "warnings"}
)
_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")


def is_library_function(function: FunctionType) -> bool:
    """Whether it runs as it is, unless the user converts it."""
    module = str(function.__globals__.get("__name__"))
    return _is_library_package(module) or _is_standard_file(function.__code__.co_filename)


def is_library_module(name: str) -> bool:
    """Whether the functions of this module run as they are."""
    return _is_library_package(name) or is_opaque_module(name)


def _is_library_package(module: str) -> bool:
    package = module.partition(".")[0]
    return (package in _CORE or package in _TRACEABLE) and module not in CONVERTED_MODULES


def may_have_outside_effects(module: str) -> bool:
    """Whether a library function of this module may give another result at each call."""
    package = module.partition(".")[0]
    if package in ("numpy", "scipy"):
        return ".random" in module or ".stats" in module
    return package not in _CORE and package not in _TRACEABLE and package.lstrip("_") not in _PURE


def is_opaque_module(name: str) -> bool:
    """Whether the classes and globals of this module are beyond the user's program."""
    if name.partition(".")[0] in _CORE or name in sys.builtin_module_names:
        return True
    return _is_standard_file(getattr(sys.modules.get(name), "__file__", None) or "")


@functools.lru_cache(maxsize=4096)
def _is_standard_file(path: str) -> bool:
    if path.startswith("<frozen "):
        return True
    return path.startswith(_STANDARD_LIBRARY) and "-packages" not in path[len(_STANDARD_LIBRARY) :]
