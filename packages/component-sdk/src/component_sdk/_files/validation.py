"""Checks a document with pydantic, so that a damaged file fails at a named place."""

import difflib
from typing import Any

import pydantic
from pydantic.alias_generators import to_camel

_WANTED = {
    **dict.fromkeys(["model_type", "dict_type"], "a mapping"),
    "list_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "float_type": "a number",
}


class InvalidDocument(Exception):
    """Says where in the document, and what is wrong there."""


class Message(pydantic.BaseModel):
    """A mapping in protobuf's JSON form. Fields of a later schema pass, but a typo does not."""

    model_config = pydantic.ConfigDict(strict=True, alias_generator=to_camel, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _clean(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in map(str, fields.keys() - known):
                alike = {name.lower(): name for name in known if abs(len(name) - len(key)) < 2}
                if near := difflib.get_close_matches(key.lower(), alike, 1, 0.85):
                    raise ValueError(f".{key} is no field; did you mean {alike[near[0]]}?")
            for key in [key for key in known if fields.get(key, ...) is None]:
                del fields[key]  # from the document itself: protobuf ignores a null too
        return fields


def must_be(wanted: str, holds: Any) -> pydantic.AfterValidator:
    def validate(value: Any) -> Any:
        if not holds(value):
            raise ValueError(f" must be {wanted}, not {value!r:.80}")
        return value

    return pydantic.AfterValidator(validate)


def check(value: Any, schema: Any, where: str = "") -> None:
    try:
        pydantic.TypeAdapter(schema).validate_python(value, strict=True)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
        place, given = where + "".join(steps), error["input"]
        if error["type"] == "value_error":
            problem = str(error["ctx"]["error"])
        elif error["type"] == "missing":
            problem = " is missing"
        else:
            wanted = _WANTED.get(error["type"], f"one of {error.get('ctx', {}).get('expected')}")
            hint = (
                "; put it in quotes" if wanted == "text" and isinstance(given, int | float) else ""
            )
            place, problem = place or "the document", f" must be {wanted}, not {given!r:.80}{hint}"
        raise InvalidDocument((place + problem).removeprefix(".")) from None
