"""The IR as text, and files that are replaced whole or not at all."""

import io
import itertools
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import yaml

from component_sdk._errors import SpecError
from component_sdk._ir.spec import IR, PYTHON_TYPES

_ALIASED_LENGTH = 300
# What YAML 1.2, or the backend's Go parser, would read as a number or a boolean.
_AMBIGUOUS = re.compile(r"[-+]?(\.?\d[\d._]*[eE][-+]?\d+|0o\d+|\d[\d_]*)|[yYnN]")
_TEXT = "tag:yaml.org,2002:str"
_MAPPING = (yaml.MappingStartEvent(None, None, True, flow_style=False), yaml.MappingEndEvent())
_SEQUENCE = (yaml.SequenceStartEvent(None, None, True, flow_style=False), yaml.SequenceEndEvent())


class _Document:
    """The emitter's events for a document; several times as quick as yaml.dump's nodes."""

    def __init__(self, data: Any) -> None:
        self._rules: Any = yaml.SafeDumper(io.StringIO())
        self._texts: dict[str, yaml.ScalarEvent] = {}
        self._anchors = itertools.count(1)
        self.events: list[yaml.Event] = [yaml.DocumentStartEvent()]
        self._add(data)
        self.events.append(yaml.DocumentEndEvent())

    def _add(self, data: Any) -> None:
        if isinstance(data, str):
            self.events.append(self._text(data))
        elif isinstance(data, dict):
            self.events.append(_MAPPING[0])
            for key in sorted(data):
                self._add(key)
                self._add(data[key])
            self.events.append(_MAPPING[1])
        elif isinstance(data, list):
            self.events.append(_SEQUENCE[0])
            for item in data:
                self._add(item)
            self.events.append(_SEQUENCE[1])
        elif isinstance(data, float) and not math.isfinite(data):
            raise ValueError(f"{data} is not a finite number")
        else:
            spelling = self._rules.represent_data(data).value
            self.events.append(yaml.ScalarEvent(None, None, (True, False), spelling))

    def _text(self, text: str) -> yaml.Event:
        event = self._texts.get(text)
        if event is None:
            is_plain = self._rules.resolve(yaml.ScalarNode, text, (True, False)) == _TEXT
            implicit = (is_plain and not _AMBIGUOUS.fullmatch(text), True)
            style = "|" if "\n" in text else None
            event = self._texts[text] = yaml.ScalarEvent(None, None, implicit, text, style=style)
        elif len(text) >= _ALIASED_LENGTH:
            # Long text that repeats, as the executor does in each command, is written once.
            event.anchor = event.anchor or f"text{next(self._anchors)}"
            return yaml.AliasEvent(event.anchor)
        return event


def to_text(documents: list[dict[str, Any]], *, as_json: bool = False) -> str:
    try:
        if as_json:
            return json.dumps(documents[0], indent=2, sort_keys=True, allow_nan=False) + "\n"
        body = [event for document in documents for event in _Document(document).events]
        events = [yaml.StreamStartEvent(), *body, yaml.StreamEndEvent()]
        emitter: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        text: str = yaml.emit(events, Dumper=emitter, allow_unicode=True, width=2**30)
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
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must stay what it is
            path.write_text(text, encoding="utf-8", newline="\n")
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8", newline="\n")
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SpecError(f"cannot write {path}: {error.strerror}") from None
