"""Past runs: reading them back, and what `gc` keeps for them."""

import json
import os
from pathlib import Path

import component_sdk
from component_sdk import dsl


@dsl.component
def train(seed: int, model: dsl.Output[dsl.Model]) -> float:
    Path(model.path).write_text(str(seed))
    return seed / 2


@dsl.component
def choose(model: dsl.Input[dsl.Model], chosen: dsl.Output[dsl.Model]):
    os.symlink(model.path, chosen.path)


@dsl.pipeline
def sweep(seeds: list[int]) -> list[dsl.Model]:
    with dsl.ParallelFor(seeds) as seed:
        task = train(seed=seed)
    return dsl.Collected(task.outputs["model"])


def test_runs_gives_what_run_gave(root):
    assert component_sdk.runs(root=root) == []
    made = [
        component_sdk.run(train, {"seed": 1}, root=root),
        component_sdk.run(sweep, {"seeds": [2]}, root=root),
    ]
    found = component_sdk.runs(root=root)
    assert repr(found) == repr(made[::-1])
    assert repr(found[0].tasks[0].outputs) == repr(made[1].tasks[0].outputs)
    assert [run.id for run in component_sdk.runs(root, name="train")] == [made[0].id]


def test_gc_keeps_what_a_kept_run_was_given_and_what_it_links_to(local_project, root):
    first = component_sdk.run(train, {"seed": 1}, root=root).outputs["model"]
    second = component_sdk.run(train, {"seed": 2}, root=root).outputs["model"]
    linked = component_sdk.run(choose, {"model": first}, root=root).outputs["chosen"]
    newest = component_sdk.run(choose, {"model": linked}, root=root, cache=False).outputs["chosen"]
    component_sdk.run(train, {"seed": 3}, root=root)
    local_project.command("gc", "--keep", "1")
    assert (Path(newest.path).read_text(), os.path.exists(second.path)) == ("1", False)


def test_json_output_spells_nan_as_a_string(local_project):
    local_project.write("flow.py", "@dsl.component\ndef flow() -> float: return float('nan')")
    printed = local_project.command("run", "flow.py", "--json")[0]
    assert json.loads(printed)["outputs"] == {"Output": "NaN"}
