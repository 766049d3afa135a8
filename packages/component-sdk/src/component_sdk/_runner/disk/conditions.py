"""What a result depends on beyond its key. Each condition maps `KIND:NAME` to a fingerprint.

| Kind | Name | Fingerprint |
| --- | --- | --- |
| `module`, `library` | import name | of the file's bytes, or the installed release |
| `file` | path of a module loaded by path | of its bytes |
| `data`, `folder`, `path` | path | of its contents, its names, or whether it exists |
| `variable` | environment variable | of its value |
| `project` | | of the working folder and the script's, if the task used a path of its own |
"""

import os

from component_sdk._runner.disk import modules, usage
from component_sdk._runner.disk.contents import ABSENT, digest_of
from component_sdk._runner.model.jobs import Job


def variable_fingerprint(value: str | None) -> str:
    return ABSENT if value is None else digest_of(value)


def present(subject: str, search_path: list[str]) -> str:
    """The fingerprint of a variable, module, library or module's file as it is now."""
    kind, _, name = subject.partition(":")
    if kind == "variable":
        return variable_fingerprint(os.environ.get(name))
    file = name if kind == "file" else modules.find_file(name, search_path)
    return (
        modules.release_of(file) if kind == "library" and file else modules.file_fingerprint(file)
    )


def holds(subject: str, fingerprint: str, search_path: list[str], root: str) -> bool:
    kind, _, name = subject.partition(":")
    if kind == "data":
        return usage.file_matches(name, fingerprint)
    if kind == "path":
        return usage.existence_fingerprint(name) == fingerprint
    if kind == "folder":
        return usage.listing_fingerprint(name, root) == fingerprint
    return present(subject, search_path) == fingerprint


def project_fingerprint(job: Job) -> str:
    """Of the folders that relative paths and `__file__` start from."""
    return digest_of([job.working_folder, os.path.dirname(getattr(job.code, "file", None) or "")])
