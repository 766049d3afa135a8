import importlib.util
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from samples import parallel, sentences

from nmt_inputters import build_vocabs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def corpus(tmp_path):
    return parallel(tmp_path, 200)


@pytest.fixture(scope="session")
def vocabs(tmp_path_factory):
    """Those of `corpus`."""
    return build_vocabs(parallel(tmp_path_factory.mktemp("vocabs"), 200))


@pytest.fixture(scope="session")
def ask_opennmt():
    """Runs real OpenNMT-py 2.3 on a dict of cases, in a process with its own torchtext."""
    path = os.environ.get("OPENNMT_PATH")
    if not importlib.util.find_spec("torch") or not (path or importlib.util.find_spec("onmt")):
        pytest.skip("needs torch, and OpenNMT-py 2.3 installed or in the folder OPENNMT_PATH")

    def ask(cases):
        result = subprocess.run(
            [sys.executable, Path(__file__).with_name("opennmt_oracle.py")],
            input=json.dumps(cases, default=str),
            env=os.environ | ({"PYTHONPATH": os.path.abspath(path)} if path else {}),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return ask


@pytest.fixture(scope="session")
def subword_models():
    library = pytest.importorskip("sentencepiece")
    models = {}
    for kind in ("unigram", "bpe"):
        written = io.BytesIO()
        library.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences(500, 7)),
            model_writer=written,
            model_type=kind,
            vocab_size=90,
            user_defined_symbols=["<2de>"],
            minloglevel=2,
            num_threads=1,
        )
        models[kind] = written.getvalue()
    return models
