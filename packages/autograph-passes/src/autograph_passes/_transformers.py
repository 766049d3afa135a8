"""All that this package knows about Hugging Face transformers. It never imports the library."""

import ast
import functools
import sys
from collections.abc import Callable
from typing import Any

from autograph_passes._errors import BackendError

TESTED_VERSIONS = "5.27"

# The modules that branch on tensors. The models themselves are written to be traced as they are.
CONVERTED_MODULES = frozenset(
    f"transformers.generation.{name}" for name in ("utils", "stopping_criteria", "logits_process")
)
# By function, a test that only chooses a faster way to the same result. A trace takes it as false.
_SHORTCUTS = {
    ("transformers.generation.utils", "GenerationMixin.generate"): (
        "(model_kwargs['attention_mask'] == 1).all()"
    ),
}


def _does_not_fit(cause: str) -> BackendError:
    return BackendError(
        f"autograph-passes cannot export `generate` of transformers "
        f"{sys.modules['transformers'].__version__}: {cause}. Install a tested version "
        f"({TESTED_VERSIONS}), or a newer autograph-passes."
    )


def remove_shortcuts(module: str, qualified_name: str, definition: ast.AST) -> None:
    """Change a function's syntax tree, if it is one that has a shortcut."""
    test = _SHORTCUTS.get((module, qualified_name))
    if test is None:
        return
    found = [
        (node.values, index)
        for node in ast.walk(definition)
        if isinstance(node, ast.BoolOp)
        for index, operand in enumerate(node.values)
        if ast.unparse(operand) == test
    ]
    if not found:
        raise _does_not_fit(f"`{qualified_name}` no longer has the test `{test}`")
    for operands, index in found:
        operands[index] = ast.copy_location(ast.Constant(False), operands[index])


def adapted_class(cls: object) -> Callable[..., Any] | None:
    """What converted code is to call in place of a class, or None.

    A sliding window's cache becomes a full one, since its sizes depend on tests in code that is
    not converted. The attention mask alone then gives the same window.
    """
    caches = sys.modules.get("transformers.cache_utils")
    if cls is not getattr(caches, "DynamicCache", None):
        return None
    return functools.partial(_cache_without_windows, caches)


def _cache_without_windows(caches: Any, *args: Any, **kwargs: Any) -> Any:
    cache = caches.DynamicCache(*args, **kwargs)
    try:
        sliding, full = caches.DynamicSlidingWindowLayer, caches.DynamicLayer
        cache.layers = [
            full() if type(layer) is sliding and not layer.is_initialized else layer
            for layer in cache.layers
        ]
    except (AttributeError, TypeError) as error:
        raise _does_not_fit(f"its caches have changed ({error})") from error
    return cache


def without_cache(result: Any) -> Any:
    """`generate`'s result with `return_dict_in_generate`, less the cache, which is no tensor."""
    if type(result).__module__ not in CONVERTED_MODULES or not isinstance(result, dict):
        return result
    cache = sys.modules["transformers.cache_utils"].Cache
    return type(result)(
        **{key: each for key, each in result.items() if not isinstance(each, cache)}
    )
