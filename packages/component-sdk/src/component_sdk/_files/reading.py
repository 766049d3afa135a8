"""Read a compiled pipeline or a component's YAML."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from component_sdk._components.yaml_component import YamlComponent
from component_sdk._errors import SpecError
from component_sdk._files import documents, legacy, schema
from component_sdk._files.validation import InvalidDocument, check
from component_sdk._ir.spec import IR

_DESCRIPTION = re.compile(r"^# Description: (.*(?:\n# {14}.*)*)", re.MULTILINE)


def read_file(path: Path) -> IR:
    ir = read_component(documents.read_text(path), str(path))._compile()
    return replace(ir, folder=path.absolute().parent)


def read_component(text: str, origin: str) -> YamlComponent:
    """`origin` names the text in messages."""
    parsed = documents.parse(text, origin)
    try:
        if not parsed:
            raise InvalidDocument("it is empty")
        for document in parsed:
            check(document, dict)
        if "implementation" in parsed[0]:
            return legacy.read_component(parsed[0], documents.parse(text, origin, spelled=True)[0])
        spec, platform = _specs(parsed)
        schema.check_pipeline(spec)
        check(platform, schema.PlatformSpec)
    except InvalidDocument as problem:
        raise SpecError(f"{origin}: {problem}") from None
    comment = _DESCRIPTION.search(text.replace("\r\n", "\n"))
    description = re.sub(r"\n# {14}", "\n", comment[1]) if comment else None
    return YamlComponent._from_ir(IR(spec, platform), description)


def _specs(parsed: list[dict[str, Any]]) -> tuple[Any, Any]:
    """The PipelineSpec and PlatformSpec, out of whichever wrapping they came in."""
    first: Any = next(
        (d.get("spec") for d in parsed if d.get("kind") == "PipelineVersion"), parsed[0]
    )
    check(first, dict, "spec")
    if first.get("kind") == "Workflow":
        raise InvalidDocument("it is an Argo workflow from kfp 1; compile the pipeline again")
    for spec, platform in (("pipelineSpec", "platformSpec"), ("pipeline_spec", "platform_spec")):
        if spec in first:
            return first[spec], first.get(platform) or {}
    if len(parsed) > 2 or (len(parsed) == 2 and "platforms" not in parsed[1]):
        raise InvalidDocument(
            f"it holds {len(parsed)} YAML documents; a pipeline has one, then its platform settings"
        )
    return first, parsed[1] if len(parsed) == 2 else {}
