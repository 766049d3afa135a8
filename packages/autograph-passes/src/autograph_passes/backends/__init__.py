"""The protocol through which a framework stages control flow."""

from autograph_passes.backends._protocol import (
    UNSET,
    Backend,
    Body,
    Branch,
    Carry,
    Growth,
    Recording,
    Spec,
)
from autograph_passes.backends._registry import register

__all__ = ["UNSET", "Backend", "Body", "Branch", "Carry", "Growth", "Recording", "Spec", "register"]
