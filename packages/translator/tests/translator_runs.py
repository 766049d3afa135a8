"""Running the `translator` command on a made-up language pair."""

import json
import random
import shutil
import subprocess
import sysconfig

COMMAND = shutil.which("translator", path=sysconfig.get_path("scripts"))
WORDS = {
    "red": "rot",
    "green": "grün",
    "big": "groß",
    "dog": "Hund",
    "bird": "Vogel",
    "house": "Haus",
    "and": "und",
    "couple": "ein Paar",
}


def word_for_word(line):
    return " ".join(WORDS[word] for word in line.split())


def sentences(count, seed):
    rng = random.Random(seed)
    return [" ".join(rng.sample(list(WORDS), rng.randint(1, 3))) for _ in range(count)]


def write_pairs(folder, name, pairs):
    paths = folder / f"{name}.en", folder / f"{name}.de"
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return paths


def write_corpus(folder, count=100):
    lines = sentences(count, seed=0)
    return write_pairs(folder, "train", [(line, word_for_word(line)) for line in lines])


def translator(*arguments, stdin=b""):
    return subprocess.run([COMMAND, *map(str, arguments)], input=stdin, capture_output=True)


def train(*arguments):
    """The report of a run that must succeed."""
    result = translator("train", "--json", *arguments)
    assert result.returncode == 0, result.stderr.decode()
    return json.loads(result.stdout)


def translate(model, data):
    result = translator("translate", model, stdin=data)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().split("\n")[:-1]


def steps_that_ran(report):
    return {name for name, state in report["tasks"].items() if state == "ran"}


def assert_one_line(result, *parts):
    assert (result.returncode, result.stdout) == (1, b""), result.stderr
    (line,) = result.stderr.decode().splitlines()
    for part in parts:
        assert part in line


def nested_graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nested_graphs(attribute.g)
