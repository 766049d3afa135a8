"""The same sources, compiled by real kfp and by us."""

import inspect
import random
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from authoring_helpers import comparable, compiled, load, parse_strictly, unnumbered
from random_pipelines import random_pipeline

from component_sdk import compiler, components, dsl, kubernetes

kfp = pytest.importorskip("kfp")
CASES = Path(__file__).parent / "cases"


def both(folder, source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load(folder, source), load(folder, source.replace("component_sdk", "kfp"))


def header(path):
    return [line for line in path.read_text().splitlines() if line.startswith("#")]


@pytest.mark.parametrize("case", sorted(path.stem for path in CASES.glob("*.py")))
def test_every_component_and_pipeline_of_a_case(case, tmp_path):
    ours, theirs = both(tmp_path, (CASES / f"{case}.py").read_text())
    names = [n for n, value in vars(ours).items() if isinstance(value, components.BaseComponent)]
    assert len(names) > 4
    view = unnumbered if case == "nesting" else comparable
    for name in names:
        documents = compiled(getattr(ours, name), tmp_path / "ours.yaml")
        expected = compiled(getattr(theirs, name), tmp_path / "theirs.yaml", kfp.compiler)
        for component in expected[0]["components"].values():
            for key, port in component.get("inputDefinitions", {}).get("parameters", {}).items():
                # kfp types these numbers as strings, which the backend would turn into text.
                if key.endswith(("-subvar-sizes-loop-item", "-subvar-b-loop-item")):
                    port["parameterType"] = "NUMBER_INTEGER"
        assert view(documents) == view(expected), name
        parse_strictly(documents)
        loaded = kfp.components.load_component_from_file(str(tmp_path / "ours.yaml"))
        assert sorted(loaded.required_inputs) == sorted(getattr(ours, name).required_inputs)
        assert loaded.description == getattr(theirs, name).description


@pytest.mark.parametrize("seed", range(25))
def test_random_pipelines(seed, tmp_path):
    ours, theirs = both(tmp_path, random_pipeline(random.Random(seed)))
    documents = compiled(ours.pipeline, tmp_path / "ours.yaml")
    expected = compiled(theirs.pipeline, tmp_path / "theirs.yaml", kfp.compiler)
    assert comparable(documents) == comparable(expected)


USES_LOADED = """
from component_sdk import components, dsl

step = components.load_component_from_file({step!r})
graph = components.load_component_from_file({graph!r})

@dsl.pipeline
def uses(n: int) -> int:
    return graph(n=step(n=n).set_cpu_limit("1").output).output
"""


@pytest.mark.parametrize("written_by", ["us", "kfp"])
def test_compiled_files_as_components(written_by, tmp_path):
    modules = both(tmp_path, (CASES / "nesting.py").read_text())
    author, sdk = (modules[0], compiler) if written_by == "us" else (modules[1], kfp.compiler)
    step, graph = str(tmp_path / "step.yaml"), str(tmp_path / "graph.yaml")
    compiled(author.alone, step, sdk)
    original = compiled(author.middle, graph, sdk)
    ours, theirs = both(tmp_path, USES_LOADED.format(step=step, graph=graph))
    documents = compiled(ours.uses, tmp_path / "ours.yaml")
    assert unnumbered(documents) == unnumbered(
        compiled(theirs.uses, tmp_path / "t.yaml", kfp.compiler)
    )
    assert compiled(ours.graph, tmp_path / "again.yaml") == original


def test_the_compilers_options(tmp_path):
    ours, theirs = both(tmp_path, (CASES / "interfaces.py").read_text())
    options = {"pipeline_name": "other", "pipeline_display_name": "Other"}
    options["pipeline_parameters"] = {"text": "b"}
    for suffix in (".yaml", ".yml", ".json"):
        mine, kfps = tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}"
        expected = compiled(theirs.described, kfps, kfp.compiler, **options)
        assert comparable(compiled(ours.described, mine, **options)) == comparable(expected)
        assert header(mine) == header(kfps)
    assert ours.described.pipeline_spec["pipelineInfo"]["name"] == "my-pipeline"


@pytest.mark.parametrize(
    "options",
    [{}, {"pipeline_name": "a", "namespace": "team", "include_pipeline_manifest": True}],
)
def test_kubernetes_manifests(options, tmp_path):
    results = []
    sources = both(tmp_path, (CASES / "nesting.py").read_text())
    for source, sdk in zip(sources, (compiler, kfp.compiler), strict=True):
        settings = sdk.KubernetesManifestOptions(**options)
        documents = compiled(
            source.inner,
            tmp_path / "manifest.yaml",
            sdk,
            kubernetes_manifest_format=True,
            kubernetes_manifest_options=settings,
        )
        assert components.load_component_from_file(tmp_path / "manifest.yaml").name == "inner"
        version = documents[-1]["spec"]
        version["pipelineSpec"] = comparable([version["pipelineSpec"]])
        results.append(documents)
    assert results[0] == results[1]


def test_the_public_names_and_their_arguments():
    import kfp.kubernetes

    def arguments(function):
        return [name for name in inspect.signature(function).parameters if name != "self"]

    notebooks = {"notebook_component", "run_notebook"}
    pairs = [(dsl, kfp.dsl), (kubernetes, kfp.kubernetes)]
    for ours, theirs in [*pairs, (compiler, kfp.compiler), (components, kfp.components)]:
        assert set(theirs.__all__) - notebooks <= set(ours.__all__)
        for name in set(theirs.__all__) - notebooks:
            if inspect.isfunction(getattr(theirs, name)):
                added = ["checkpoint_ignores"] if name == "component" else []
                expected = arguments(getattr(theirs, name)) + added
                assert arguments(getattr(ours, name)) == expected, name
    for name, method in vars(kfp.dsl.PipelineTask).items():
        if name.startswith(("set_", "add_", "after", "ignore_")):
            assert arguments(getattr(dsl.PipelineTask, name)) == arguments(method), name
    for name in (name for name in kfp.dsl.__all__ if name.endswith("_PLACEHOLDER")):
        assert getattr(dsl, name) == getattr(kfp.dsl, name)


def test_the_yaml_is_the_same_in_every_process(tmp_path):
    script = (
        "import nesting, component_sdk as c; c.compiler.Compiler().compile(nesting.outer, 'o.yaml')"
    )
    texts = set()
    for seed in "12":
        folder = tmp_path / seed
        folder.mkdir()
        (folder / "nesting.py").write_text((CASES / "nesting.py").read_text())
        environment = {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, check=True)
        texts.add((folder / "o.yaml").read_text())
    assert len(texts) == 1
