"""A run as one HTML page."""

from component_sdk._report.page import render

__all__ = ["render"]
