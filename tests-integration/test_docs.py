"""Every example of the READMEs and the manual runs, and prints what its page shows."""

from pathlib import Path

import pytest

from doc_examples import ExampleFailed, read_examples, run_page

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("packages/*/README.md"), *ROOT.glob("docs/**/*.md")]


@pytest.mark.parametrize(
    "page", sorted(filter(read_examples, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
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
