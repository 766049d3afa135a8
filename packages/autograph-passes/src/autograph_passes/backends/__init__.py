"""The protocol through which a framework stages control flow."""

from autograph_passes.backends._protocol import Backend
from autograph_passes.backends._registry import register
from autograph_passes.backends._types import (
    UNSET,
    Body,
    Branch,
    Carry,
    Checkpoint,
    Column,
    Growth,
    Recording,
    Spec,
)

__all__ = [
    "UNSET",
    "Backend",
    "Body",
    "Branch",
    "Carry",
    "Checkpoint",
    "Column",
    "Growth",
    "Recording",
    "Spec",
    "register",
]
