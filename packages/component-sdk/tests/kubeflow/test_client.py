import datetime
import logging
import socket
import ssl
import sys
import tarfile
import traceback

import pytest
import yaml
from fake_kubeflow import Server

from component_sdk import (
    ArgumentError,
    Client,
    ClientError,
    MissingExtra,
    compiler,
    dsl,
    kubernetes,
)
from component_sdk._kubeflow import transport

TOKEN = "s3cret-token"


@dsl.component
def step(n: int, rate: float = 0.5) -> int:
    return n


@dsl.pipeline
def plain(n: int, tags: list | None = None):
    with dsl.ParallelFor([1]) as item:
        step(n=item)
    step(n=n).set_caching_options(False, "own")


@dsl.pipeline
def with_settings(n: int):
    kubernetes.set_timeout(step(n=n), 5)


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setattr(transport, "_PAUSES", (0, 0, 0))
    with Client(server.url, namespace="team", existing_token=TOKEN) as made:
        yield made


def session(client):
    """Every method, as a script for kfp calls it."""
    options = {"pipeline_root": "s3://b", "service_account": "robot", "run_name": "first"}
    first = client.create_run_from_pipeline_package(
        "plain.yaml", {"n": 1, "tags": ["é"]}, **options
    )
    client.create_run_from_pipeline_package(
        "settings.yaml", {"n": 1}, "second", "Trial & error", "other", enable_caching=False
    )
    client.create_run_from_pipeline_package(
        "plain.tar.gz", {"n": 2}, "third", enable_caching=True, cache_key="key"
    )
    experiment = client.create_experiment("Named", description="Text").experiment_id
    client.run_pipeline(experiment, "fourth", "plain.yaml", {"n": 3}, namespace="other")
    pipeline = client.upload_pipeline("plain.yaml").pipeline_id
    client.upload_pipeline("plain.tar.gz", "Other name", "Text", "team")
    version = client.upload_pipeline_version("plain.yaml", "v2", pipeline_name="plain")
    client.upload_pipeline_version("settings.yaml", "v3", pipeline, description="Text")
    client.run_pipeline(
        experiment, "fifth", pipeline_id=pipeline, version_id=version.pipeline_version_id
    )
    ended = client.wait_for_run_completion(first.run_id, timeout=60, sleep_duration=0.01)
    page = client.list_runs(page_size=2, sort_by="created_at desc", experiment_id=experiment)
    seen = [
        (ended.state, ended.created_at, ended.error, ended.runtime_config.parameters),
        [run.display_name for run in client.list_runs(page.next_page_token, 2).runs],
        client.list_runs().total_size,
        [entry.display_name for entry in client.list_experiments().experiments],
        client.get_experiment(experiment_name="Named").description,
        client.get_experiment(experiment).display_name,
        client.get_pipeline(pipeline).display_name,
        client.get_pipeline_id("absent"),
        len(client.list_pipelines(namespace="team").pipelines),
        client.list_pipeline_versions(pipeline).pipeline_versions,
        client.get_kfp_healthz().multi_user,
        client.get_user_namespace(),
    ]
    for action in ("get", "terminate", "archive", "unarchive", "delete"):
        getattr(client, f"{action}_run")(first.run_id)
    for action in ("archive", "unarchive", "delete"):
        getattr(client, f"{action}_experiment")(experiment)
    client.delete_pipeline(pipeline)
    return seen


@pytest.fixture
def kfp(tmp_path, monkeypatch):
    """kfp, with no saved context, and unable to look for a cluster or for credentials."""
    module = pytest.importorskip("kfp")
    import kubernetes.config

    def refuse(*arguments, **options):
        pytest.fail("kfp's client looked beyond its host")

    for name in ("load_incluster_config", "load_kube_config"):
        monkeypatch.setattr(kubernetes.config, name, refuse)
    for name in ("get_gcp_access_token", "get_auth_token"):
        monkeypatch.setattr(module.client.auth, name, refuse)
    for name in ("_LOCAL_KFP_CONTEXT", "_NAMESPACE_PATH"):
        monkeypatch.setattr(module.Client, name, str(tmp_path / "absent"))
    return module


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "options", [{}, {"namespace": "team", "existing_token": TOKEN}, {"cookies": "session=1"}]
)
def test_requests_equal_those_of_kfps_client(options, server, kfp):
    compiler.Compiler().compile(plain, "plain.yaml")
    compiler.Compiler().compile(with_settings, "settings.yaml")
    with tarfile.open("plain.tar.gz", "w:gz") as archive:
        archive.add("plain.yaml")
    results = []
    for make in (Client, kfp.Client):
        client = make(host=server.url, **options)
        server.reset()  # kfp's asks for the server's health as it starts
        results.append((session(client), list(server.requests)))
    (our_view, ours), (their_view, theirs) = results
    assert len(ours) > 30
    for our_request, their_request in zip(ours, theirs, strict=True):
        assert our_request == their_request
    assert our_view == their_view


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_function_is_sent_as_kfp_sends_its_compiled_file(client, server, kfp):
    client.create_run_from_pipeline_func(with_settings, {"n": 1}, run_name="a")
    client.upload_pipeline_from_pipeline_func(with_settings, description="Text")
    client.upload_pipeline_version_from_pipeline_func(with_settings, "v2", "pipelines-0")
    ours = server.requests
    compiler.Compiler().compile(with_settings, "pipeline.yaml")
    theirs = kfp.Client(host=server.url, namespace="team", existing_token=TOKEN)
    server.reset()
    theirs.create_run_from_pipeline_package("pipeline.yaml", {"n": 1}, run_name="a")
    theirs.upload_pipeline("pipeline.yaml", description="Text")
    theirs.upload_pipeline_version("pipeline.yaml", "v2", "pipelines-0")
    assert ours == server.requests


def test_a_file_from_windows_is_uploaded_as_utf_8(client, server, tmp_path):
    compiler.Compiler().compile(plain, "plain.yaml")
    (tmp_path / "Plain.YAML").write_text((tmp_path / "plain.yaml").read_text(), encoding="utf-16")
    client.upload_pipeline("Plain.YAML")
    _, name, _, content = server.requests[0]["body"]
    assert (name, yaml.safe_load(content.decode())) == ("pipeline.yaml", plain.pipeline_spec)


def test_wrong_arguments_are_refused_before_anything_is_sent(client, server):
    for arguments in ({"n": "1"}, {"m": 1}, {"n": 1, "tags": [float("nan")]}):
        with pytest.raises(ArgumentError):
            client.create_run_from_pipeline_func(plain, arguments)
    assert server.requests == []


def test_pages_are_followed(client, server):
    server.stored["runs"] = [{"run_id": str(n)} for n in range(45)]
    expected = [str(n) for n in range(45)]
    assert [run.run_id for run in client.list_runs().runs] == expected
    page = client.list_runs(page_size=7)
    assert (len(page.runs), page.next_page_token) == (7, "7")
    assert [run.run_id for run in page] == expected
    server.faults = [(200, {"next_page_token": "same"}, {})] * 3
    with pytest.raises(ClientError, match="same page"):
        client.list_runs()


@pytest.mark.parametrize("state", ["FAILED", "CANCELED"])
def test_waiting_ends_with_the_run_or_the_time(state, client, server):
    started = client.create_run_from_pipeline_func(plain, {"n": 1})
    assert started.run_info.display_name.startswith("plain 20")
    server.states = ["PENDING"]
    with pytest.raises(TimeoutError, match="still PENDING"):
        started.wait_for_run_completion(datetime.timedelta(seconds=0.05))
    server.states = [state]
    assert started.wait_for_run_completion().state == state


def test_only_what_is_safe_is_repeated(client, server):
    server.faults = [(503, "busy", {}), "drop", (429, {}, {"Retry-After": "0"})]
    assert client.get_kfp_healthz().multi_user is False
    for fault, message in (((503, "<b>busy</b>", {}), "503.*busy"), ("drop", "may have acted")):
        server.reset()
        server.faults = [fault]
        with pytest.raises(ClientError, match=message):
            client.run_pipeline("e", "once", pipeline_id="p")
        assert len(server.requests) == 1
    server.reset()
    with pytest.raises(ClientError, match=r"404 Not Found: a%2Fb%3F was not found") as caught:
        client.get_run("a/b?")
    assert (caught.value.status, len(server.requests)) == (404, 1)


def test_a_silent_or_absent_server(client, server):
    server.faults = ["stall"]
    with pytest.raises(ClientError, match=r"timed out after 0\.1 s"):
        Client(server.url, timeout=0.1).terminate_run("a")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ClientError, match="refused"):
            Client(f"http://127.0.0.1:{closed.getsockname()[1]}").get_run("a")


def test_a_login_page_is_named_and_not_followed(client, server):
    server.faults = [(302, "", {"Location": "/dex/auth?state=1"}), (200, "<html>", {})]
    with pytest.raises(ClientError, match="302 Found to /dex/auth; if that is a login page"):
        client.list_runs()
    with pytest.raises(ClientError, match="not JSON"):
        client.list_runs()


def test_the_token_is_never_shown(client, server, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    server.faults = [(401, {"message": f"the token {TOKEN} has expired"}, {})]
    with pytest.raises(ClientError, match="has expired") as expired:
        client.list_runs()
    with pytest.raises(ArgumentError, match="line break") as broken:
        Client(server.url, existing_token=f"{TOKEN}\nmore").list_runs()
    with pytest.raises(ArgumentError, match="must be a URL") as in_url:
        Client(server.url.replace("//", f"//me:{TOKEN}@"))
    shown = ["".join(traceback.format_exception(e.value)) for e in (expired, broken, in_url)]
    assert "GET" in caplog.text
    assert TOKEN not in "".join([*shown, caplog.text, repr(client), *capsys.readouterr()])


def test_a_token_function_is_asked_each_time(server):
    tokens = iter(["one\r\n", "Bearer two"])
    client = Client(f"{server.url}/#/runs", existing_token=lambda: next(tokens))
    client.get_kfp_healthz()
    client.get_kfp_healthz()
    assert [request["Authorization"] for request in server.requests] == ["Bearer one", "Bearer two"]


def test_tls_is_checked():
    pytest.importorskip("httpx")
    authority = pytest.importorskip("trustme").CA()
    authority.cert_pem.write_to_path("authority.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Server(context) as server:
        without_scheme = server.url.removeprefix("https://")
        with pytest.raises(ClientError, match=r"CERTIFICATE_VERIFY_FAILED.*ssl_ca_cert"):
            Client(without_scheme, existing_token=TOKEN).get_kfp_healthz()
        assert server.requests == []
        for options in ({"ssl_ca_cert": "authority.pem"}, {"verify_ssl": False}):
            assert Client(server.url, **options).get_kfp_healthz().multi_user is False


def test_without_the_extra_or_a_host(monkeypatch):
    with pytest.raises(ArgumentError, match="KF_PIPELINES_ENDPOINT"):
        Client()
    monkeypatch.setitem(sys.modules, "httpx", None)
    with pytest.raises(MissingExtra, match=r"pip install .*\[kubeflow\]"):
        Client("http://127.0.0.1")


def test_an_experiment_is_found_whatever_its_signs_and_case(client):
    made = client.create_experiment("C++ at 100%25")
    assert client.create_experiment("c++ AT 100%25").experiment_id == made.experiment_id
