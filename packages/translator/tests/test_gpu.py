import pytest
from translator_runs import train, translate, write_corpus

pytestmark = pytest.mark.gpu


def test_it_trains_on_the_gpu_and_translates_on_the_cpu(tmp_path):
    src, tgt = write_corpus(tmp_path)
    report = train("--out", tmp_path, "--src", src, "--tgt", tgt, "--steps", 300)
    assert (report["device"], report["agreement"]) == ("cuda", 1)
    assert translate(tmp_path / "model.onnx", b"red dog\n") == ["rot Hund"]
