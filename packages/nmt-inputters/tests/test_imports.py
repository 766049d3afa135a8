import importlib
import io
import subprocess
import sys

import pytest

from nmt_inputters import HuggingFaceTokenizer, MissingExtraError, SentencePiece, Vocab, read_lines
from nmt_inputters.torchtext import to_torchtext


def test_importing_loads_no_extra_and_no_command_line_library():
    code = "import sys, nmt_inputters; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    extras = {"torch", "torchtext", "sentencepiece", "tokenizers", "pyarrow", "yaml", "zstandard"}
    assert not loaded & {*extras, "huggingface_hub", "typer", "rich"}


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("zstandard", "zstd", lambda: list(read_lines(io.BytesIO(b"\x28\xb5\x2f\xfd...")))),
        ("sentencepiece", "sentencepiece", lambda: SentencePiece(b"")),
        ("tokenizers", "tokenizers", lambda: HuggingFaceTokenizer(b'{"model": {"vocab": {}}}')),
        ("torchtext", "torchtext", lambda: to_torchtext(Vocab([]))),
        ("torch", "torch", lambda: importlib.import_module("nmt_inputters.torch")),
    ],
)
def test_a_missing_extra_gives_its_install_line(module, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "nmt_inputters.torch", raising=False)
    with pytest.raises(MissingExtraError, match=rf'pip install "\S+nmt-inputters\[{extra}\]"'):
        use()
