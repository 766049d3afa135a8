"""Install each package alone, outside the checkout, and run its README's first example.

Each comes from its wheel, its sdist and this repository's git URL (so from its last commit).
The translator follows, installed in one command with the packages that it needs.
"""

import argparse
import subprocess
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TRANSLATOR = ROOT / "packages" / "translator"
PACKAGES = sorted({*(ROOT / "packages").iterdir()} - {TRANSLATOR})
ORIGINS = {"wheel": ".whl", "sdist": ".tar.gz", "git": None}


def requirement(project: Path, origin: str, dist: Path, extra: str = "") -> str:
    name = tomllib.loads((project / "pyproject.toml").read_text())["project"]["name"]
    # pip before release 24 takes no git URL without a host.
    repository = ROOT.as_uri().replace("file://", "file://localhost")
    place = f"git+{repository}#subdirectory={project.relative_to(ROOT).as_posix()}"
    if suffix := ORIGINS[origin]:
        (archive,) = dist.resolve().glob(f"{name.replace('-', '_')}-*{suffix}")
        place = archive.as_uri()
    return f"{name}{extra} @ {place}"


def check_translator(python: Path, origin: str, dist: Path) -> None:
    """It translates without torch, and with its extra it trains."""
    light = [ROOT / "packages" / name for name in ("nmt-inputters", "onnx-io", "translator")]
    install(python, *(requirement(project, origin, dist) for project in light))
    program = (
        "import importlib.util, sys, translator;"
        "assert not any(map(importlib.util.find_spec, ['torch', 'transformers']));"
        "assert translator.Translator(sys.argv[1]).translate(['red dog']) == ['roter Hund']"
    )
    for model in sorted(TRANSLATOR.glob("tests/stored/*/model.onnx")):
        subprocess.check_call([python, "-c", program, model], cwd=python.parent)
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    install(python, *groups["torch"])
    needed = [requirement(project, origin, dist) for project in PACKAGES]
    install(python, *needed, requirement(TRANSLATOR, origin, dist, "[train]"))
    run_examples(python, ROOT / "docs" / "translator" / "training.md")


def install(python: Path, *requirements: str) -> None:
    pip = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.check_call([*pip, *requirements], cwd=python.parent)


def run_examples(python: Path, page: Path, *options: str) -> None:
    command = [python, ROOT / "tools" / "doc_examples.py", *options, page]
    subprocess.check_call(command, cwd=python.parent)


def check(project: Path, origin: str, dist: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(sysconfig.get_path("scripts", "venv", {"base": folder}), "python")
        if project == TRANSLATOR:
            check_translator(python, origin, dist)
        else:
            install(python, requirement(project, origin, dist))
            run_examples(python, project / "README.md", "--first")
    print(f"{project.name} works from its {origin}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path, help="the folder of wheels and sdists")
    parser.add_argument("names", nargs="*", help="check only these projects")
    parser.add_argument("--origins", nargs="+", choices=ORIGINS, default=ORIGINS)
    arguments = parser.parse_args()
    projects = {project.name: project for project in [*PACKAGES, TRANSLATOR]}
    for name in arguments.names or projects:
        for origin in arguments.origins:
            check(projects[name], origin, arguments.dist)


if __name__ == "__main__":
    main()
