"""A podman of the tests' own, and an image that holds this Python; nothing is pulled."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

IMAGE = "localhost/component-sdk-test:1"
SETTINGS = """
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
runtime = "runc"
events_logger = "file"
"""
TOOLS = ("sh", "cat", "sleep", "chown", "stat")
# The vfs driver copies the whole image for each container.
LEFT_OUT = re.compile(
    r"site-packages|dist-packages|__pycache__|test|idlelib|tkinter|ensurepip|lib2to3|config-.*"
    r"|pydoc_data|distutils|_test.*|_tkinter.*|_curses.*|_codecs_.*"
)


def write_image(archive):
    python, library = os.path.realpath(sys.executable), Path(sysconfig.get_path("stdlib"))
    programs = {f"/bin/{name}": shutil.which(name) for name in TOOLS} | {python: python}
    extensions = [str(p) for p in library.glob("lib-dynload/*") if not LEFT_OUT.fullmatch(p.name)]
    listed = subprocess.run(
        ["ldd", *programs.values(), *extensions], capture_output=True, text=True
    )
    shared = set(re.findall(r"(/\S+) \(0x", listed.stdout))
    with tarfile.open(archive, "w", dereference=True) as tar:
        for inside, outside in (programs | {path: path for path in shared}).items():
            tar.add(outside, inside)
        tar.add(library, filter=lambda m: None if LEFT_OUT.fullmatch(Path(m.name).name) else m)
        link, temporary = tarfile.TarInfo("bin/python3"), tarfile.TarInfo("tmp")
        link.type, link.linkname = tarfile.SYMTYPE, python
        temporary.type, temporary.mode = tarfile.DIRTYPE, 0o1777
        tar.addfile(link)
        tar.addfile(temporary)


@pytest.fixture(scope="session")
def podman_variables(tmp_path_factory):
    if missing := [name for name in ("podman", "runc", "ldd") if not shutil.which(name)]:
        pytest.skip(f"needs {' and '.join(missing)}")
    folder = tmp_path_factory.mktemp("podman")
    (folder / "containers.conf").write_text(SETTINGS)
    # podman refuses a run folder with a long name.
    runroot = tmp_path_factory.getbasetemp() / "run"
    storage = f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/images"\nrunroot = "{runroot}"\n'
    (folder / "storage.conf").write_text(storage)
    # Only this engine is on the PATH, though a docker client may be installed.
    (folder / "bin").mkdir()
    for name in ("podman", "runc", "conmon", "sh", "newuidmap", "newgidmap"):
        if found := shutil.which(name):
            (folder / "bin" / name).symlink_to(found)
    variables = {
        "CONTAINERS_CONF": str(folder / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        "PATH": str(folder / "bin"),
    }
    write_image(folder / "image.tar")
    for words in (
        ["import", "--change", "ENV=PATH=/bin", folder / "image.tar", IMAGE],
        ["run", "--rm", IMAGE, "sh", "-c", ":"],
    ):
        done = subprocess.run(
            ["podman", *words], env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode:
            pytest.skip(f"podman cannot run containers here: {done.stderr.strip()[-300:]}")
    (folder / "image.tar").unlink()
    yield variables
    subprocess.run(
        ["podman", "rmi", "--all", "--force"], env=os.environ | variables, capture_output=True
    )


@pytest.fixture(autouse=True)
def image(podman_variables, tmp_path, monkeypatch):
    for name, value in podman_variables.items():
        monkeypatch.setenv(name, value)
    for name in ("COMPONENT_SDK_ROOT", "COMPONENT_SDK_CONTAINER_ENGINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return IMAGE
