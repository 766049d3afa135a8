"""`packages_to_install`, and the user's own package when pip installed it. No index is used."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from runner_helpers import failure, ran

from component_sdk import dsl
from component_sdk._runner.execution.environments import identity, is_met
from component_sdk._runner.model.jobs import Requirements

needs_pip = pytest.mark.skipif(not importlib.util.find_spec("pip"), reason="needs pip")

# A build backend in the package's own folder, so that pip needs nothing from an index.
BACKEND = """
import glob, os, zipfile

def build(folder, files):
    files["mine-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: mine\\nVersion: 1\\n"
    files["mine-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n"
    files["mine-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(os.path.join(folder, "mine-1-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "mine-1-py3-none-any.whl"

def build_wheel(folder, *_, **__):
    names = glob.glob("mine/*.py", root_dir="src")
    return build(folder, {name: open(f"src/{name}").read() for name in names})

def build_editable(folder, *_, **__):
    return build(folder, {"mine.pth": os.path.abspath("src")})
"""


def write_wheel(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"rare_library-{version}.dist-info"
    files = {
        "rare_library.py": f"VERSION = {version}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: rare-library\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in files)
    path = folder / f"rare_library-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


@pytest.fixture
def index(tmp_path):
    wheel = write_wheel(tmp_path / "index/rare-library", 1)
    (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    return (tmp_path / "index").as_uri()


@needs_pip
def test_missing_packages_go_into_one_cached_environment(go, root, index):
    @dsl.component(packages_to_install=["rare-library<2", "PyYAML"], pip_index_urls=[index])
    def use(item: int) -> list:
        import rare_library
        import yaml

        return [rare_library.VERSION, yaml.safe_load("2"), sys.prefix]

    @dsl.pipeline
    def flow() -> list[list]:
        with dsl.ParallelFor([1, 2]) as item:
            task = use(item=item)
        return dsl.Collected(task.output)

    first = go(flow)
    (environment,) = [path for path in root.glob("environments/*") if path.is_dir()]
    assert first.outputs["Output"] == [[1, 2, str(environment)]] * 2
    assert sum("Successfully installed" in task.log.read_text() for task in first.tasks) == 1
    assert ran(go(flow)) == []
    assert go(use, {"item": 3}).tasks[0].log.read_text() == ""
    assert importlib.util.find_spec("rare_library") is None


def test_packages_that_are_here_need_no_environment(go, root):
    @dsl.component(packages_to_install=["pyyaml>=5", "nothing; python_version < '3'"])
    def use() -> str:
        return sys.prefix

    assert go(use).outputs["Output"] == sys.prefix
    assert not (root / "environments").exists()


@needs_pip
def test_a_package_that_cannot_be_installed_fails_the_task(go, index):
    @dsl.component(packages_to_install=["rare-library>5"], pip_index_urls=[index])
    def use():
        pass

    (task,) = failure(go, use).run.failed
    assert task.error.message == "pip could not install rare-library>5 (see the log)"
    assert "No matching distribution" in task.log.read_text()


@pytest.mark.parametrize(
    ("package", "met"),
    [("PyYAML", True), ("PyYAML<1", False), ("./folder", False), ("rich[jupyter]>99", False)],
)
def test_requirements_are_compared_with_what_is_installed(package, met):
    assert is_met(Requirements((package,))) is met


@pytest.mark.parametrize(
    ("package", "file", "counts"),
    [
        ("dist/mine-1-py3-none-any.whl", "dist/mine-1-py3-none-any.whl", True),
        ("mine.tar.gz[extra]", "mine.tar.gz", True),
        ("./mine", "mine/src/mine/build/steps.py", True),
        ("./mine", "mine/build/lib/steps.py", False),
        ("mine", "mine/steps.py", False),
    ],
)
def test_a_package_given_as_a_path_counts_by_its_contents(package, file, counts):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    known_by = []
    for text in ("old", "new"):
        Path(file).write_text(text)
        known_by.append(identity(Requirements((package,))))
    assert (known_by[0] != known_by[1]) is counts


@pytest.fixture
def python(tmp_path):
    """An interpreter that has our packages, and that a test may install into."""
    folder = tmp_path / "venv"
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    ours = sysconfig.get_path("purelib")
    (site / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    return str(folder / "bin/python")


def install(python, *words):
    command = [python, "-m", "pip", "install", "-q", "--no-index", "--no-cache-dir", "--no-compile"]
    subprocess.run([*command, *words], check=True)


@needs_pip
@pytest.mark.parametrize("editable", [True, False], ids=["editable", "from a path"])
def test_the_users_installed_package_counts_module_by_module(
    local_project, python, editable, tmp_path
):
    project = local_project
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    project.write("package/pyproject.toml", build)
    project.write("package/backend.py", BACKEND)
    for name in ("__init__", "used", "unused"):
        project.write(f"package/src/mine/{name}.py", "VALUE = 1")
    project.write(
        "flow.py",
        "@dsl.component\ndef flow() -> int:\n    import mine.used\n    return mine.used.VALUE",
    )
    install(python, *["-e"] * editable, project.folder / "package")
    assert "Output = 1" in project.command_in_new_process("run", "flow.py", python=python)[0]
    for name, expected in [("unused", "1 cached\nOutput = 1"), ("used", "1 ran\nOutput = 2")]:
        project.edit(f"package/src/mine/{name}.py", "1", "2")
        if not editable and name == "unused":
            install(python, project.folder / "package")
        elif not editable:  # what another install would do, in less time
            shutil.copy(project.folder / "package/src/mine/used.py", *tmp_path.glob("venv/**/mine"))
        assert expected in project.command_in_new_process("run", "flow.py", python=python)[0]


def test_another_release_of_an_imported_library_counts(local_project, python, tmp_path):
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    local_project.write(
        "flow.py",
        "import rare_library as r\n@dsl.component\ndef flow() -> int: return r.VERSION",
    )
    for version in (1, 2):
        # As pip does, or Python could take the old release's compiled file for the new one's.
        for earlier in [*site.glob("rare_library-*"), *site.glob("__pycache__")]:
            shutil.rmtree(earlier)
        shutil.unpack_archive(write_wheel(tmp_path, version), site, "zip")
        out, _ = local_project.command_in_new_process("run", "flow.py", python=python)
        assert f"Output = {version}" in out
    assert "the library 'rare_library' changed" in out
