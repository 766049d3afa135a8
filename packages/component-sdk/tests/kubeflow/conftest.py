import os
import socket

import pytest
from command_line import invoke
from fake_kubeflow import Server


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, tmp_path):
    """No client may look up or reach another address, or take one from the environment."""
    for name in [name for name in os.environ if name.startswith("KF_PIPELINES")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    strays = []

    def guarded(function, host_of):
        def call(*arguments, **options):
            if host_of(*arguments) != "127.0.0.1":
                strays.append(arguments)
                raise OSError("only loopback may be used")
            return function(*arguments, **options)

        return call

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_: host))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda _, a: a[0]))
    yield
    assert not strays


@pytest.fixture
def server():
    pytest.importorskip("httpx")
    with Server() as running:
        yield running


@pytest.fixture
def cli(tmp_path):
    return lambda *words, **variables: invoke(words, tmp_path, **variables)
