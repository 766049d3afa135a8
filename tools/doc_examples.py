"""Run the examples of a Markdown page as its reader would: in order, in an empty folder.

    python tools/doc_examples.py [--first] PAGE.md ...

CONTRIBUTING.md says how the blocks of a page are read.
"""

import argparse
import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(
    r"^(?P<skip><!-- not run: .+? -->\n+)?```(?P<language>\w*)"
    r'(?: title="(?P<title>[^"\n]+)")?\n(?P<body>(?s:.*?))^```$',
    re.MULTILINE,
)
GIVEN_FILE = re.compile(r"^<!-- given: (.+) -->$", re.MULTILINE)
ROOT = Path(__file__).resolve().parent.parent
END_OF_BLOCK = "\x1e"


class ExampleFailed(Exception):
    """An example stopped, or printed something other than what its page shows."""


@dataclass
class Example:
    line: int
    code: str
    is_python: bool = False
    output: str | None = None


def read_examples(page: Path) -> list[Example]:
    """Each block to run, as Python source."""
    text = page.read_text(encoding="utf-8")
    examples: list[Example] = []
    previous_runs = False
    for fence in FENCE.finditer(text):
        language, title, body = fence["language"], fence["title"], fence["body"]
        line = text.count("\n", 0, fence.start("body")) + 1
        count = len(examples)
        if fence["skip"]:
            pass
        elif title == "output":
            if previous_runs:
                examples[-1].output = body
        elif title:
            path = f"__import__('pathlib').Path({title!r})"
            make_folder = f"{path}.parent.mkdir(parents=True, exist_ok=True)"
            examples.append(Example(line, f"{make_folder}; {path}.write_text({body!r}, 'utf-8')\n"))
        elif language == "python":
            examples.append(Example(line, body, is_python=True))
        elif language == "sh":
            command = ["bash", "-eo", "pipefail", "-c", body]
            examples.append(Example(line, f"__import__('subprocess').check_call({command!r})\n"))
        previous_runs = len(examples) > count
    return examples


def as_script(examples: list[Example]) -> str:
    """One real file, since components and converted functions read their own source.

    Its line numbers are the page's, so a traceback points at the example.
    """
    script = ""
    for example in examples:
        script += "\n" * (example.line - 1 - script.count("\n"))
        script += f"{example.code}print({END_OF_BLOCK!r}, end='', flush=True)\n"
    return script


def run_page(page: Path, *, first_only: bool = False) -> int:
    """Run a page's examples, or those up to its first Python block, and give their number."""
    examples = read_examples(page)
    if first_only:
        examples = examples[: [example.is_python for example in examples].index(True) + 1]
    commands = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as folder:
        for given in GIVEN_FILE.findall(page.read_text(encoding="utf-8")):
            shutil.copy(ROOT / given, folder)
        Path(folder, "example.py").write_text(as_script(examples), encoding="utf-8")
        result = subprocess.run(
            [sys.executable, "example.py"],
            cwd=folder,
            env={**os.environ, "PATH": commands, "PYTHONUTF8": "1", "COLUMNS": "100"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
    if result.returncode:
        raise ExampleFailed(f"{page}: an example failed\n{result.stdout}{result.stderr}")
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for example, printed in zip(examples, result.stdout.split(END_OF_BLOCK)[:-1], strict=True):
        shown = example.output
        if shown is not None and not doctest.OutputChecker().check_output(shown, printed, flags):
            raise ExampleFailed(f"{page}:{example.line}: shows\n{shown}but printed\n{printed}")
    return len(examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--first", action="store_true", help="stop after the first Python block")
    arguments = parser.parse_args()
    for page in arguments.pages:
        try:
            print(f"{page}: {run_page(page, first_only=arguments.first)} examples ran")
        except ExampleFailed as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
