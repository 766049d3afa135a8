"""The IR as text, and files that are replaced whole or not at all."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import yaml

from component_sdk._authoring.ports import PYTHON_TYPES
from component_sdk._errors import SpecError
from component_sdk._ir import IR

_ALIASED_LENGTH = 300
# What YAML 1.2, or the backend's Go parser, would read as a number or a boolean.
_AMBIGUOUS = re.compile(r"[-+]?(\.?\d[\d._]*[eE][-+]?\d+|0o\d+|\d[\d_]*)|[yYnN]")
_Base: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Dumper(_Base):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        """Long text that repeats, as the executor does in each command, is written once."""
        return not isinstance(data, str) or len(data) < _ALIASED_LENGTH

    def represent_text(self, text: str) -> Any:
        style = "|" if "\n" in text else "'" if _AMBIGUOUS.fullmatch(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_finite(self, number: float) -> Any:
        if not math.isfinite(number):
            raise ValueError(number)
        return self.represent_float(number)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(float, _Dumper.represent_finite)


def to_text(documents: list[dict[str, Any]], *, as_json: bool = False) -> str:
    try:
        if as_json:
            return json.dumps(documents[0], indent=2, sort_keys=True, allow_nan=False) + "\n"
        text: str = yaml.dump_all(documents, Dumper=_Dumper, allow_unicode=True, width=2**30)
    except ValueError as error:
        raise SpecError(f"a constant or default cannot be written for a backend: {error}") from None
    return text


def compiled_yaml(ir: IR, description: str | None) -> str:
    documents = [ir.spec, ir.platform] if ir.platform else [ir.spec]
    return _summary(ir.spec, description) + to_text(documents)


def _summary(spec: dict[str, Any], description: str | None) -> str:
    """The comment that opens a compiled file, in the form that kfp reads back."""
    lines = ["PIPELINE DEFINITION", f"Name: {spec['pipelineInfo']['name']}"]
    for number, line in enumerate((description or "").splitlines()):
        lines.append(f"{'' if number else 'Description:':13}{line}")
    for title in ("input", "output"):
        sections = spec["root"].get(f"{title}Definitions", {}).values()
        ports = {name: port for section in sections for name, port in section.items()}
        if ports:
            lines.append(f"{title.title()}s:")
            lines += [f"   {name}: {_port_summary(ports[name])}" for name in sorted(ports)]
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return "".join(f"# {line}\n" for line in printable)


def _port_summary(port: dict[str, Any]) -> str:
    name = port.get("parameterType") or port["artifactType"].get("schemaTitle")
    text = PYTHON_TYPES[name].__name__ if name in PYTHON_TYPES else str(name)
    return f"{text} [Default: {port['defaultValue']!r:.200}]" if "defaultValue" in port else text


def write_whole(path: Path, text: str) -> None:
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SpecError(f"cannot write {path}: {error.strerror}") from None
