"""Every development task. `nox --list` names them; arguments after `--` are passed on."""

import argparse
import hashlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "virtualenv"
# pip is told to compile nothing, so Python must keep what it compiles. Many container images
# forbid that, and each new process would then compile torch again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

ROOT = Path(__file__).parent
PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
# Each package's extras, less those that need torch.
EXTRAS = {
    "autograph-passes": ["jax"],
    "component-sdk": ["dask", "kubeflow"],
    "nmt-inputters": ["sentencepiece", "zstd", "tokenizers", "parquet", "yaml"],
    "onnx-io": ["onnx", "onnxruntime", "safetensors"],
}
TORCH_EXTRAS = {"autograph-passes": ["torch", "onnx"], "nmt-inputters": ["torch", "torchtext"]}
PACKAGES = list(EXTRAS)
TRANSLATOR = "packages/translator"
FOLDERS = [f"packages/{package}" for package in PACKAGES]
# These suites need every package, and share one list of test tools.
COMPOSED = ["translator", "integration"]
READ_MULTI30K = ["nmt-inputters", "decoding", "translator"]


def group(*names: str) -> list[str]:
    return list(nox.project.dependency_groups(PYPROJECT, *names))


def install(session: nox.Session, *commands: list[str]) -> None:
    """Run these `pip install` commands, unless the environment already holds their result."""
    declared = [(ROOT / folder / "pyproject.toml").read_text() for folder in [*FOLDERS, TRANSLATOR]]
    wanted = hashlib.sha256(repr((commands, declared)).encode()).hexdigest()
    stamp = Path(session.virtualenv.location, "installed.sha256")
    if stamp.exists() and stamp.read_text() == wanted:
        return
    for command in commands:
        session.install("--no-compile", *command)
    stamp.write_text(wanted)


def editable(package: str, *, torch: bool = True) -> list[str]:
    extras = EXTRAS[package] + (TORCH_EXTRAS.get(package, []) if torch else [])
    return ["-e", f"packages/{package}[{','.join(extras)}]"]


def install_package(session: nox.Session, package: str, *pins: str, torch: bool = True) -> None:
    """One package with its extras and test oracles, and nothing else."""
    commands = [[*editable(package, torch=torch), *group(package), *pins]]
    if torch and package in TORCH_EXTRAS:
        commands.insert(0, group("torch"))
    if torch and package == "autograph-passes":
        commands.append(group("transformers"))
    if torch and package == "nmt-inputters":
        peer = session.env["OPENNMT_PATH"] = str(Path(session.virtualenv.location, "opennmt"))
        commands.append(group("opennmt-support"))
        commands.append(["--no-deps", "--upgrade", "--target", peer, *group("opennmt")])
    install(session, *commands)


def install_everything(session: nox.Session, *groups: str) -> None:
    packages = [argument for package in PACKAGES for argument in editable(package)]
    install(session, group("torch"), [*packages, "-e", f"{TRANSLATOR}[cmudict]", *group(*groups)])


def pytest(session: nox.Session, suite: str, *options: str) -> None:
    """Run a suite, or the files of it that the caller named."""
    folder = "tests-integration" if suite == "integration" else f"packages/{suite}/tests"
    named = any(argument.startswith(folder) for argument in session.posargs)
    session.run("pytest", *options, *([] if named else [folder]), *session.posargs)


def each(name: str, values: list[str]):
    return nox.parametrize(name, values, ids=values)


@nox.session
def lint(session: nox.Session) -> None:
    """Check all code with ruff, and what imports what with import-linter."""
    install(session, group("lint"))
    session.run("ruff", "check", *session.posargs)
    session.run("ruff", "format", "--check")
    folders = [*FOLDERS, TRANSLATOR]
    session.env["PYTHONPATH"] = os.pathsep.join(f"{folder}/src" for folder in folders)
    for folder in [".", *folders]:
        session.run("lint-imports", "--no-cache", f"{folder}/pyproject.toml", silent=True)


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with mypy, strictly."""
    install_everything(session, "types")
    session.run("mypy", *session.posargs)


@nox.session
@each("suite", [*COMPOSED, *PACKAGES])
def tests(session: nox.Session, suite: str) -> None:
    """Test the packages together, and each in an environment of its own."""
    if suite in COMPOSED:
        install_everything(session, "integration")
    else:
        install_package(session, suite)
    pytest(session, suite)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual into site/. A broken link fails."""
    install(session, group("docs"))
    session.run("mkdocs", "build", "--strict", *session.posargs)


@nox.session(default=False)
def demo(session: nox.Session) -> None:
    """Train the translator and try it. Arguments go to `translator train`."""
    install(session, group("torch"), [f"-e{path}" for path in [*FOLDERS, f"{TRANSLATOR}[cmudict]"]])
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", default="build/demo")
    own_text = ["--src", "--corpus", "--from"]
    parser.add_argument(*own_text, dest="own_text")
    chosen, _ = parser.parse_known_args(session.posargs)
    trained = session.run("translator", "train", "--out", chosen.out, *session.posargs)
    if not trained or chosen.own_text or "--help" in session.posargs:
        return
    words = ["throughline", "tensor", "quantization", "blorpify", "wug's"]
    spoken = subprocess.check_output(
        [shutil.which("translator", path=session.bin), "translate", Path(chosen.out, "model.onnx")],
        input="\n".join(words),
        encoding="utf-8",
    )
    for word, phonemes in zip(words, spoken.splitlines(), strict=True):
        print(f"{word:14}{phonemes}")


@nox.session(default=False)
def build(session: nox.Session) -> None:
    """Build every wheel and sdist into dist/."""
    install(session, group("build"))
    shutil.rmtree("dist", ignore_errors=True)
    for folder in [*FOLDERS, TRANSLATOR]:
        session.run("python", "-m", "build", "--outdir", "dist", folder, silent=True)


@nox.session(default=False, requires=["build"], venv_backend="none")
def installs(session: nox.Session) -> None:
    """Install each package, then the translator, from a wheel, an sdist and a git URL."""
    session.run(sys.executable, "tools/check_installs.py", "dist", *session.posargs)


@nox.session(default=False, python=["3.12", "3.13"])
@each("package", PACKAGES)
def pythons(session: nox.Session, package: str) -> None:
    """Test each package on the other Python versions, without torch."""
    install_package(session, package, torch=False)
    pytest(session, package)


@nox.session(default=False, python="3.11")
@each("package", PACKAGES)
def lowest(session: nox.Session, package: str) -> None:
    """Test each package at the lowest versions that it declares, torch aside."""
    project = nox.project.load_toml(f"packages/{package}/pyproject.toml")["project"]
    declared = itertools.chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = [need.replace(">=", "==") for need in declared if not need.startswith("torch>")]
    install_package(session, package, *pins)
    pytest(session, package)


@nox.session(default=False)
def newest_torch(session: nox.Session) -> None:
    """Test autograph-passes' torch back end on the newest torch."""
    needs = [*editable("autograph-passes"), *group("autograph-passes", "transformers")]
    session.install("--no-compile", "--upgrade", "torch", *needs)
    pytest(session, "autograph-passes", "-k", "torch or refusals")


@nox.session(default=False)
def gpu(session: nox.Session) -> None:
    """Run the suites that need a CUDA device. A test that skips fails."""
    if not shutil.which("nvidia-smi"):
        session.error("this machine has no NVIDIA driver: nvidia-smi is not on PATH")
    install_everything(session, "integration", "cuda")
    # The two builds of onnxruntime write the same files.
    session.run("pip", "uninstall", "--quiet", "--yes", "onnxruntime", "onnxruntime-gpu")
    session.install("onnxruntime-gpu")
    for suite in COMPOSED:
        pytest(session, suite, "-m", "gpu", "--fail-on-skip")


@nox.session(default=False)
@each("suite", [*COMPOSED, "autograph-passes", "nmt-inputters", "onnx-io"])
def slow(session: nox.Session, suite: str) -> None:
    """Run the tests that take minutes or gigabytes."""
    install_everything(session, "integration", *([] if suite in COMPOSED else [suite]))
    pytest(session, suite, "-m", "slow")


@nox.session(default=False)
@each("subject", [*PACKAGES, "generate", "decoding", "translator"])
def bench(session: nox.Session, subject: str) -> None:
    """Print the tables of docs/benchmarks.md. MULTI30K may name that corpus's folder."""
    if subject in PACKAGES:
        install_package(session, subject, *group(f"bench-{subject}"))
    else:
        install_everything(session, "bench-translator")
    script = f"tools/benchmarks/bench_{subject.replace('-', '_')}.py"
    corpus = os.environ.get("MULTI30K") if subject in READ_MULTI30K else None
    session.run("python", script, *([corpus] if corpus else []), *session.posargs)
