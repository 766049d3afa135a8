"""Tell the user's code from the standard library's and the frameworks'."""

import functools
import os
import sys
import sysconfig
from types import FunctionType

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
_STANDARD_LIBRARY = os.path.join(sysconfig.get_path("stdlib"), "")


def is_library_function(function: FunctionType) -> bool:
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    if package in _CORE or package in _TRACEABLE:
        return True
    return _is_standard_file(function.__code__.co_filename)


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
