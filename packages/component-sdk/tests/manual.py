"""The manual's examples that need a cluster, for the tests that stand in for one."""

import re
from pathlib import Path

import pytest

PAGES = Path(__file__).parents[3] / "docs" / "component-sdk"


def examples(page, language):
    if not (PAGES / page).exists():
        pytest.skip("needs the repository's docs")
    text = (PAGES / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\b[^\n]*\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
