"""CPUs, memory and durations, as people write them."""

import re

from component_sdk._authoring.places import mistake

_NUMBER = r"(\d*\.?\d+)"
_PREFIXES = "KMGTPE"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def cores(text: str) -> float:
    found = re.fullmatch(_NUMBER + "(m?)", text)
    if not found:
        raise mistake(f"a number of CPUs is written like '2', '0.5' or '500m', not {text!r}")
    return float(found[1]) / 1000 if found[2] else float(found[1])


def gigabytes(text: str) -> float:
    found = re.fullmatch(_NUMBER + f"(?:([{_PREFIXES}])(i?))?", text)
    if not found:
        raise mistake(f"an amount of memory is written like '512Mi' or '4G', not {text!r}")
    if found[2] == "G" and not found[3]:
        return float(found[1])
    power = _PREFIXES.index(found[2]) + 1 if found[2] else 0
    unit: int = (1024 if found[3] else 1000) ** power
    return float(found[1]) * unit / 10**9


def seconds(text: str) -> int:
    found = re.fullmatch(r"\s*(\d+)\s*(?!ms|milli|mo)([smhdw])[a-z]*\s*", str(text))
    if not found:
        raise mistake(f"a duration is written like '30s', '5m' or '2 hours', not {text!r}")
    return int(found[1]) * _SECONDS[found[2]]
