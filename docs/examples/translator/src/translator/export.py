"""The trained model, its beam search and its vocabularies as one ONNX file."""

import logging
import warnings
from pathlib import Path

import torch

import autograph_passes
import onnx_io
from translator.search import load_search
from translator.text import Codec


def export(weights: Path, codec: Codec, model_file: Path, test_data: Path) -> None:
    search, vocab = load_search(weights, codec), codec.vocabs["src"]
    example = torch.arange(3 * 7).reshape(3, 7) % (len(vocab) - 4) + 4
    example[1, 4:] = search.model.pad_id
    # The exporter warns about torchvision's absence and its own internals; no user can act on it.
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        autograph_passes.convert(search),
        (example,),
        dynamic_shapes=({0: "batch", 1: "source_length"},),
        input_names=["src"],
        output_names=["tgt"],
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    proto = program.model_proto
    proto.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "target_length"
    with onnx_io.load(proto.SerializeToString()) as model, torch.no_grad():
        model.metadata.update(codec.to_metadata())
        onnx_io.save(model, model_file)
        onnx_io.save_test_data(test_data, model, [example.numpy()], [search(example).numpy()])
