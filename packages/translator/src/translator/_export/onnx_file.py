"""A model, its search and its tokenizers as one ONNX file."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import torch
from onnx_ir.passes import common as passes

import autograph_passes
import onnx_io
from translator._export.int8 import Int8Matrix
from translator._export.weight_placement import place_weights
from translator._models.model import Model
from translator._runtime.model_file import SEARCH_KEY, Results
from translator._search.beam_search import BeamSearch
from translator._search.operators import OPSET, Matrix

OUTPUT_AXES = {
    "tgt": ["batch", "target_length"],
    "hypotheses": ["batch", "beam", "target_length"],
    "scores": ["batch", "beam"],
    "truncated": ["batch"],
}
assert list(OUTPUT_AXES)[1:] == list(Results._fields)


def matrix_kind(int8: bool) -> type[Matrix]:
    return Int8Matrix if int8 else Matrix


def example_source(model: Model) -> torch.Tensor:
    """Three rows of ordinary ids, one of them padded."""
    pad_id, size = model.search.pad_id, model.network.architecture.encoder.vocab_size
    ids = torch.tensor([index for index in range(min(size, 30)) if index != pad_id])
    src = ids[(4 + torch.arange(3 * 7)) % len(ids)].reshape(3, 7)
    src[1, 4:] = pad_id
    return src


def trace(search: BeamSearch, src: torch.Tensor) -> Any:
    # The exporter warns about torchvision's absence and its own internals; no user can act on it.
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
    for library in ("torch.onnx", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    program = torch.onnx.export(
        autograph_passes.convert(search),
        (src, torch.tensor([2]), torch.tensor([9])),
        dynamic_shapes=({0: "batch", 1: "source_length"}, None, None),
        input_names=["src", "beams", "max_length"],
        output_names=list(OUTPUT_AXES),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    return program.model


def finish(graph_model: Any, model: Model) -> None:
    """Give the options their defaults, name the axes, and drop the paths of our source files."""
    graph = graph_model.graph
    for option in graph.inputs[1:]:
        option.const_value = onnx_ir.tensor(
            np.array([getattr(model.search, option.name)], np.int64)
        )
        graph.register_initializer(option)
    for output in graph.outputs:
        output.shape = onnx_ir.Shape(OUTPUT_AXES[output.name])
    place_weights(graph)
    passes.ClearMetadataAndDocStringPass()(graph_model)
    graph_model.metadata_props.update(model.codec.to_metadata())
    graph_model.metadata_props[SEARCH_KEY] = json.dumps({"beams": model.search.beams})


def export(model: Model, path: Path, int8: bool, test_data: Path | None = None) -> list[Path]:
    """Write the file, and perhaps an input with eager PyTorch's outputs for it.

    Gives the files that hold the model: more than one only past ONNX's limit of 2 GiB.
    """
    search, src = BeamSearch(model, matrix_kind(int8)), example_source(model)
    graph_model = trace(search, src)
    finish(graph_model, model)
    onnx_io.save(onnx_ir.to_proto(graph_model), path)
    with onnx_io.load(path) as saved, torch.no_grad():
        if test_data:
            options = torch.tensor([[model.search.beams], [model.search.max_length]])
            outputs = [output.numpy() for output in search(src, *options)]
            onnx_io.save_test_data(test_data, saved, [src.numpy()], outputs)
        places = {getattr(tensor, "location", None) for tensor in saved.tensors().values()}
    return [path, *(path.parent / name for name in sorted(filter(None, places)))]
