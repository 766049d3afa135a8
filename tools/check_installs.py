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
PACKAGES = sorted((ROOT / "packages").iterdir())
TRANSLATOR = ROOT / "docs" / "examples" / "translator"
ORIGINS = {"wheel": ".whl", "sdist": ".tar.gz", "git": None}


def requirement(project: Path, origin: str, dist: Path) -> str:
    if suffix := ORIGINS[origin]:
        (archive,) = dist.resolve().glob(f"*{project.name.replace('-', '_')}-*{suffix}")
        return str(archive)
    return f"git+{ROOT.as_uri()}#subdirectory={project.relative_to(ROOT).as_posix()}"


def check(project: Path, origin: str, dist: Path) -> None:
    needed, commands, options = [project], [], ["--first"]
    if project == TRANSLATOR:
        groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
        needed, commands, options = [*PACKAGES, project], [groups["torch"]], []
    commands.append([requirement(folder, origin, dist) for folder in needed])
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(sysconfig.get_path("scripts", "venv", {"base": folder}), "python")
        for command in commands:
            pip = ["-m", "pip", "install", "--quiet", "--no-compile"]
            subprocess.check_call([python, *pip, *command], cwd=folder)
        examples = [ROOT / "tools" / "doc_examples.py", *options, project / "README.md"]
        subprocess.check_call([python, *examples], cwd=folder)
    print(f"{project.name} works from its {origin}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path, help="the folder of wheels and sdists")
    parser.add_argument("names", nargs="*", help="check only these projects")
    arguments = parser.parse_args()
    projects = {project.name: project for project in [*PACKAGES, TRANSLATOR]}
    for name in arguments.names or projects:
        for origin in ORIGINS:
            check(projects[name], origin, arguments.dist)


if __name__ == "__main__":
    main()
