"""Import this before `torch.export.load`, in a process that has not exported anything itself.

It registers the operators of a loop or a branch whose sizes change, with torch and with its ONNX
exporter.
"""

from autograph_passes.backends._torch import onnx_export as _onnx_export

__all__: list[str] = []

_onnx_export.install()
