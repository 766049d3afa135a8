"""`export_generate`: a Hugging Face model's `generate` as one ONNX file."""

import importlib
import os
import tempfile
from pathlib import Path
from typing import Any

from autograph_passes._api import convert
from autograph_passes._errors import AutographError, BackendError, ConversionError

_INSTALL = 'pip install "./packages/autograph-passes[onnx]"'
# protobuf's limit is 2 GiB for the whole file.
_LARGEST_INLINE_WEIGHTS = 1900 << 20


def export_generate(model: Any, path: str | os.PathLike[str], **generation_options: Any) -> None:
    """Write `model.generate(...)` as one ONNX file, for any batch size and length.

    The file's inputs are `input_ids` and `attention_mask`, or for a speech model such as Whisper,
    `input_features`. Its first output is `sequences`. Pad a decoder-only model's prompts on the
    left, as `generate` asks. Weights of 2 GB or more go into `<path>.data`.

    Args:
        model: A transformers model that can generate. It is exported in evaluation mode.
        path: The file to write. One that exists is replaced only once the export has succeeded.
        **generation_options: What `generate` takes, such as `max_new_tokens`, `num_beams` or
            `do_sample`. They are fixed in the file. `output_scores` and `output_logits` add the
            outputs `scores` and `logits`, with the step as their first axis, and for beam search
            `sequences_scores` and `beam_indices`.

    Raises:
        ConversionError: If `model` has no `generate`, or takes neither tokens nor features.
        StagingError: If an option needs Python at run time, as a streamer does.
        BackendError: If ONNX export is not installed, or transformers has changed too much.
    """
    try:
        torch = importlib.import_module("torch")
        importlib.import_module("onnxscript")
    except ImportError as error:
        raise BackendError(f"export_generate() needs {error.name}: {_INSTALL}") from None
    if not (isinstance(model, torch.nn.Module) and hasattr(model, "generate")):
        raise ConversionError(
            f"export_generate() takes a transformers model that has `generate`, not {type(model)}."
        )
    target = Path(path)
    wrapper = importlib.import_module("autograph_passes._generate_module").Generate(
        model, generation_options
    )
    inputs, axes = wrapper.example()
    modes = {module: module.training for module in model.modules()}
    size = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
    # Made first, so that a folder that cannot be written to fails before the export.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as folder:
        try:
            program = torch.onnx.export(
                convert(wrapper.eval()),
                tuple(inputs.values()),
                input_names=list(inputs),
                dynamic_shapes=(axes,),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            if isinstance(error.__cause__, AutographError | ValueError):
                raise error.__cause__ from error.__cause__.__cause__
            raise
        finally:
            for module, training in modes.items():
                module.training = training
        for output, name in zip(program.model.graph.outputs, wrapper.output_names, strict=True):
            output.name = name
        program.save(Path(folder, target.name), external_data=size > _LARGEST_INLINE_WEIGHTS)
        for file in sorted(Path(folder).iterdir(), reverse=True):
            file.replace(target.with_name(file.name))
