"""With everything installed, importing a package still loads only what it requires."""

import subprocess
import sys

import pytest

PACKAGES = {"autograph_passes", "component_sdk", "nmt_inputters", "onnx_io"}
ON_USE = {"typer", "rich", "torch", "jax", "onnx", "onnxruntime", "distributed", "sentencepiece"}


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_import_loads_no_sibling_extra_or_command_line_library(package):
    program = f"import sys; from {package} import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(loaded) & (PACKAGES | ON_USE) == {package}
