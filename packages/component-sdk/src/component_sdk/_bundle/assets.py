"""A file or folder that is embedded in a component's command."""

import base64
import io
import os
import zipfile
from pathlib import Path

from component_sdk._errors import DefinitionError

# Far more than could be compressed into one argument of a command.
_MAX_BYTES = 64 * 2**20


def pack(root: Path, place: str) -> str:
    """A zip archive in base64, the same for the same contents."""
    base = root if root.is_dir() else root.parent
    paths = sorted(root.rglob("*")) if root.is_dir() else [root]
    buffer = io.BytesIO()
    size = 0
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in paths:
            name = path.relative_to(base).as_posix()
            if "__pycache__" in name.split("/") or (path.is_dir() and not path.is_symlink()):
                continue
            if not path.is_file() or not path.resolve().is_relative_to(root.resolve()):
                raise DefinitionError(f"{place}: {path} is no file inside the embedded {root}")
            size += path.stat().st_size
            if size > _MAX_BYTES:
                raise DefinitionError(f"{place}: {root} is too large to embed; use dsl.importer")
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, on every platform
            member.external_attr = (0o755 if os.access(path, os.X_OK) else 0o644) << 16
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return base64.b64encode(buffer.getvalue()).decode()
