"""Cached virtual environments for the `packages_to_install` that this one lacks.

Each sees this environment's packages behind its own, so only what is missing is installed.
"""

import functools
import importlib.util
import os
import re
import subprocess
import sys
from typing import NamedTuple

from component_sdk._ir.command import pip_options
from component_sdk._runner.disk import locks, modules
from component_sdk._runner.disk.contents import content_digest, digest_of, remove_tree
from component_sdk._runner.model.jobs import Requirements
from component_sdk._runner.model.values import TaskError

FOLDER = "environments"
_LEFT_BY_BUILDS = re.compile(r"/(build|\.git|\.venv)|.*(/__pycache__|\.egg-info)")


class Environment(NamedTuple):
    folder: str

    def path(self, name: str) -> str:
        import sysconfig

        bases = dict.fromkeys(("base", "platbase"), self.folder)
        return sysconfig.get_path(name, "venv", bases)

    @property
    def python(self) -> str:
        return os.path.join(self.path("scripts"), "python")


def identity(requirements: Requirements) -> list[object]:
    """A package given as a path is known by its contents."""
    paths = [
        package.rpartition("file://")[2].partition("[")[0] for package in requirements.packages
    ]
    contents = [content_digest(path, _LEFT_BY_BUILDS) for path in paths if _is_path(path)]
    return [requirements.packages, requirements.index_urls, contents]


def _is_path(word: str) -> bool:
    """As for pip, a bare name means a project in an index, even beside a folder of that name."""
    return os.path.exists(word) and ("." in word or "/" in word or os.sep in word)


@functools.cache
def is_met(requirements: Requirements) -> bool:
    return all(_is_installed(package, frozenset()) for package in requirements.packages)


def provide(requirements: Requirements, root: str, log: int | None) -> Environment:
    """Build the environment unless it is there; tasks that want the same one wait for it."""
    sites = [entry for entry in dict.fromkeys(sys.path) if modules.site_of(entry) == entry]
    inherited = [is_met(Requirements((package,))) for package in requirements.packages]
    name = digest_of([identity(requirements), inherited, sys.executable, sys.version, root])
    environment = Environment(os.path.join(root, FOLDER, name))
    finished = os.path.join(environment.folder, "finished")
    os.makedirs(os.path.dirname(environment.folder), exist_ok=True)
    with locks.locked(f"{environment.folder}.lock"):
        if not os.path.exists(finished):
            remove_tree(environment.folder)
            _build(environment, requirements, sites, log)
            open(finished, "w").close()
    return environment


def _build(
    environment: Environment, requirements: Requirements, sites: list[str], log: int | None
) -> None:
    import venv

    has_pip = importlib.util.find_spec("pip") is not None
    venv.create(environment.folder, symlinks=os.name == "posix", with_pip=not has_pip)
    with open(os.path.join(environment.path("purelib"), "inherited.pth"), "w") as file:
        file.writelines(f"import site; site.addsitedir({site!a})\n" for site in sites)
    command = [environment.python, "-m", "pip", "install", "--disable-pip-version-check"]
    command += map(
        os.path.expandvars, pip_options(requirements.index_urls, requirements.trusted_hosts)
    )
    if subprocess.call([*command, *requirements.packages], stdout=log, stderr=log):
        raise TaskError(f"pip could not install {', '.join(requirements.packages)} (see the log)")


def _is_installed(text: str, extras: frozenset[str], seen: tuple[str, ...] = ()) -> bool:
    """`extras` are those asked of the distribution whose requirement this is."""
    from importlib import metadata

    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(text)
        marker = wanted.marker
        if text in seen or (
            marker and not any(marker.evaluate({"extra": e}) for e in {"", *extras})
        ):
            return True
        found = metadata.distribution(wanted.name)
    except (InvalidRequirement, metadata.PackageNotFoundError):
        return False
    if wanted.url or not wanted.specifier.contains(found.version, prereleases=True):
        return False
    needs = (found.requires or []) if wanted.extras else []
    return all(_is_installed(need, frozenset(wanted.extras), (*seen, text)) for need in needs)
