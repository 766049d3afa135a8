"""Plain Python control flow under JAX, torch.export and ONNX."""

from autograph_passes import backends, passes
from autograph_passes._api import convert, do_not_convert, to_code
from autograph_passes._errors import (
    AutographError,
    AutographWarning,
    BackendError,
    ConversionError,
    StagingError,
)
from autograph_passes._generate import export_generate
from autograph_passes._state.contents import register_state

__all__ = [
    "AutographError",
    "AutographWarning",
    "BackendError",
    "ConversionError",
    "StagingError",
    "backends",
    "convert",
    "do_not_convert",
    "export_generate",
    "passes",
    "register_state",
    "to_code",
]
