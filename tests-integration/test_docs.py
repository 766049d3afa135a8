"""Every example of the READMEs and the manual runs, and prints what its page shows."""

from pathlib import Path

import pytest

from doc_examples import ExampleFailed, read_examples, run_page

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("packages/*/README.md"), *ROOT.glob("docs/**/*.md")]
SLOW_PAGES = {
    "README.md",
    "docs/autograph-passes/generate.md",
    "docs/translator/export.md",
    "docs/translator/training.md",
}


def as_case(page):
    name = page.relative_to(ROOT).as_posix()
    return pytest.param(page, id=name, marks=[pytest.mark.slow] if name in SLOW_PAGES else [])


@pytest.mark.parametrize("page", [as_case(page) for page in sorted(PAGES) if read_examples(page)])
def test_examples(page, monkeypatch):
    # A page may use the scripts beside it.
    monkeypatch.setenv("PYTHONPATH", str(page.parent))
    assert run_page(page) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nraise KeyError\n```", "line 2"),
        ("```sh\nfalse\ntrue\n```", "an example failed"),
        ('```python\nprint(1)\n```\n```text title="output"\n2\n```', "but printed"),
    ],
)
def test_a_wrong_example_fails(tmp_path, text, message):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(ExampleFailed, match=message):
        run_page(tmp_path / "page.md")
