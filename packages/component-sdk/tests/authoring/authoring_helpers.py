"""Compile one source with both SDKs, and run a compiled command as a backend does."""

import importlib.util
import itertools
import json
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import yaml

from component_sdk import compiler

_numbers = itertools.count()
PRELUDE = "from component_sdk import dsl\nfrom component_sdk.dsl import *\n"


def load(folder, source, name=None):
    """Import `source` from a new file."""
    path = Path(folder, f"{name or f'source_{next(_numbers)}'}.py")
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{next(_numbers)}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def compiled(target, path, sdk=compiler, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sdk.Compiler().compile(target, str(path), **options)
    return list(yaml.load_all(Path(path).read_text(encoding="utf-8"), yaml.CSafeLoader))


def parse_strictly(documents):
    from google.protobuf import json_format
    from kfp.kubernetes import kubernetes_executor_config_pb2 as kubernetes
    from kfp.pipeline_spec import pipeline_spec_pb2 as protos

    json_format.ParseDict(documents[0], protos.PipelineSpec())
    json_format.ParseDict(documents[0]["deploymentSpec"], protos.PipelineDeploymentConfig())
    for platform in documents[1:]:
        json_format.ParseDict(platform, protos.PlatformSpec())
        deployment = platform["platforms"]["kubernetes"].get("deploymentSpec", {})
        for settings in deployment.get("executors", {}).values():
            json_format.ParseDict(settings, kubernetes.KubernetesExecutorConfig())


def comparable(documents):
    """The documents without what is allowed to differ: the SDK, and a Python command."""
    spec, *rest = json.loads(json.dumps(documents))
    del spec["sdkVersion"]
    for executor in spec["deploymentSpec"]["executors"].values():
        if "--function_to_execute" in executor.get("container", {}).get("args", ()):
            del executor["container"]["command"]
    for name in {"comp-createpvc", "comp-deletepvc"} & spec["components"].keys():
        for port in spec["components"][name]["inputDefinitions"]["parameters"].values():
            del port["description"]  # each SDK words its own
    return [spec, *rest]


def unnumbered(documents):
    """With each component and executor in place of its name, which kfp numbers at random."""
    spec, *rest = comparable(documents)
    kubernetes = rest[0]["platforms"].get("kubernetes", {}) if rest else {}
    settings = kubernetes.pop("deploymentSpec", {}).get("executors", {})
    components, executors = spec.pop("components"), spec.pop("deploymentSpec")["executors"]

    def expanded(component):
        if label := component.get("executorLabel"):
            return {**component, "executorLabel": [executors[label], settings.get(label)]}
        tasks = {
            name: {**task, "componentRef": expanded(components[task["componentRef"]["name"]])}
            for name, task in component["dag"].get("tasks", {}).items()
        }
        return {**component, "dag": {**component["dag"], "tasks": tasks}}

    return {**spec, "root": expanded(spec["root"])}, rest, len(components), len(executors)


def as_doubles(value):
    if isinstance(value, dict):
        return {key: as_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_doubles(item) for item in value]
    return float(value) if type(value) is int else value


class Backend:
    """Runs a component's own command in a Python that has nothing installed."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def executor_input(self, spec, parameters, artifacts):
        root = spec["root"]
        defined = root.get("inputDefinitions", {}).get("parameters", {})
        defaults = {
            k: port["defaultValue"] for k, port in defined.items() if "defaultValue" in port
        }
        outputs = root.get("outputDefinitions", {})
        out = self.folder / f"task-{next(_numbers)}"
        sections = {
            "inputs": {
                "parameterValues": as_doubles(defaults | parameters),
                "artifacts": {name: {"artifacts": given} for name, given in artifacts.items()},
            },
            "outputs": {
                "parameters": {
                    name: {"outputFile": str(out / "parameters" / name)}
                    for name in outputs.get("parameters", {})
                },
                "artifacts": {
                    name: {"artifacts": [{"type": port["artifactType"], "uri": str(out / name)}]}
                    for name, port in outputs.get("artifacts", {}).items()
                },
                "outputFile": str(out / "metadata" / "output.json"),
            },
        }
        trimmed = {name: {k: v for k, v in part.items() if v} for name, part in sections.items()}
        return {name: part for name, part in trimmed.items() if part}

    def start(self, component, parameters=None, artifacts=None, python=None, **options):
        spec = compiled(component, self.folder / "component.yaml")[0]
        (executor,) = spec["deploymentSpec"]["executors"].values()
        given = self.executor_input(spec, parameters or {}, artifacts or {})
        words = [*executor["container"]["command"], *executor["container"]["args"]]
        words = [word.replace("{{$}}", json.dumps(given)) for word in words]
        if words[0] == "python3":
            words[:1] = python or [sys.executable, "-I", "-S"]
        options.setdefault("cwd", self.folder)
        done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
        return done, Path(given["outputs"]["outputFile"])

    def run(self, *arguments, **options):
        done, output_file = self.start(*arguments, **options)
        assert done.returncode == 0, done.stderr
        output = json.loads(output_file.read_text())
        if importlib.util.find_spec("kfp"):
            from google.protobuf import json_format
            from kfp.pipeline_spec import pipeline_spec_pb2

            json_format.ParseDict(output, pipeline_spec_pb2.ExecutorOutput())
        return output

    def value(self, component, **parameters):
        return self.run(component, parameters)["parameterValues"]["Output"]

    def error(self, component, **parameters):
        done, output_file = self.start(component, parameters)
        assert done.returncode != 0
        assert not output_file.exists()
        return done.stderr
