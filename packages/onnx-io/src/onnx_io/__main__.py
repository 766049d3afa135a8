"""`python -m onnx_io` runs the command."""

from ._cli import main

main()
