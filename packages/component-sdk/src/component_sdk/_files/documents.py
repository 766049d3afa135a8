"""Bytes to YAML documents, however the file was saved."""

import gzip
import io
import json
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import IO, Any

import yaml

from component_sdk._errors import SpecError

MAX_BYTES = 256 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")
_HINTS = {
    r"^ *\t": "indent with plain spaces",
    "\u00a0": "replace the no-break space with a plain one",
    "^```": "remove the Markdown fence",
    r"^\s*//": "remove the // comment",
}
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                if key.tag != "tag:yaml.org,2002:merge":
                    key.tag = "tag:yaml.org,2002:str"  # an input may be called `on` or `no`
        return super().construct_mapping(node, deep)


# JSON has no dates, so one that was written without quotes is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_yaml_str)


class _TextLoader(_Loader):
    """Leaves numbers and truth values as they are spelled, for a reader that knows their types."""


for _tag in ("bool", "int", "float"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(read_limited(file, str(path)), str(path))
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}") from None


def decode(data: bytes, origin: str) -> str:
    """The text of a file, or of the one YAML file in an archive."""
    try:
        data = _unpacked(data, origin)
    except (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise SpecError(f"{origin}: the archive is damaged: {error}") from None
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SpecError(f"{origin}:{line}: the text is not UTF-8; save it as UTF-8") from None


def read_limited(file: IO[bytes] | gzip.GzipFile, origin: str) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise SpecError(f"{origin}: it holds more than {MAX_BYTES >> 20} MiB, the limit for a spec")
    return data


def _unpacked(data: bytes, origin: str) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        data = read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), origin)
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return read_limited(archive.open(_only_spec(archive.namelist(), origin)), origin)
    if data[257:262] == b"ustar" and b"\0" in data[:512]:
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            names = [member.name for member in tar if member.isfile()]
            return read_limited(tar.extractfile(_only_spec(names, origin)) or io.BytesIO(), origin)
    return data


def _only_spec(names: list[str], origin: str) -> str:
    # macOS adds a `._` twin of each file to an archive.
    specs = [n for n in names if n.lower().endswith(_SUFFIXES) and "/._" not in f"/{n}"]
    specs = [name for name in specs if name == "pipeline.yaml"] or specs
    if len(specs) != 1:
        raise SpecError(f"{origin}: the archive must hold one YAML file, not {len(specs)}")
    return specs[0]


def parse(text: str, origin: str, *, spelled: bool = False) -> list[Any]:
    """The documents that are not empty. `spelled` keeps YAML's `1.10` and `no` as text."""
    text = text.removeprefix("\ufeff")
    try:
        if re.match(r'\s*\{\s*"', text):  # YAML would read JSON's 1e-05 as text
            return [json.loads(text, object_pairs_hook=_unique)]
        loaded = yaml.load_all(text, _TextLoader if spelled else _Loader)
        return [document for document in loaded if document is not None]
    except json.JSONDecodeError as error:
        raise SpecError(f"{origin}:{error.lineno}: not valid JSON: {error.msg}") from None
    except _RepeatedKey as error:
        raise SpecError(f"{origin}: the key {error} appears twice") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = _hint(text.splitlines()[max(line - 2, 0) : line])
        raise SpecError(f"{origin}:{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SpecError(f"{origin}: not valid YAML: {str(error).splitlines()[0]}") from None


class _RepeatedKey(KeyError):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


def _hint(lines: list[str]) -> str:
    """A cause that cannot be seen in an editor, or that the parser does not name."""
    for pattern, hint in _HINTS.items():
        if any(re.search(pattern, line) for line in lines):
            return f"; {hint}"
    return ""
