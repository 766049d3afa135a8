import pytest
from translator_runs import train, translate, translator, write_corpus

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("gpu")
    src, tgt = write_corpus(out)
    return out, train("--out", out, "--src", src, "--tgt", tgt, "--steps", 300)


def test_it_trains_on_the_gpu_and_translates_on_the_cpu(trained):
    out, report = trained
    assert (report["device"], report["precision"], report["agreement"]) == ("cuda", "bfloat16", 1)
    assert translate(out, b"red dog\n") == ["rot Hund"]


def test_it_translates_on_the_gpu(trained):
    onnxruntime = pytest.importorskip("onnxruntime")
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    result = translator("translate", trained[0], "--device", "cuda", stdin=b"red dog\ndog\n")
    assert result.stdout == b"rot Hund\nHund\n", result.stderr
