"""A model with all that belongs to it, and the folder in which training keeps one."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from translator._errors import TranslatorError, one_line
from translator._models.architecture import Architecture, SearchSettings
from translator._models.opening import DESCRIPTION
from translator._models.transformer import Transformer
from translator._text.codec import Codec

FOLDER_VERSION = 1
WEIGHTS = "weights.pt"


@dataclass
class Model:
    network: Transformer
    codec: Codec
    search: SearchSettings

    def searching_with(self, changes: Mapping[str, Any]) -> "Model":
        return replace(self, search=replace(self.search, **changes))


def network_with(
    architecture: Architecture, weights: Mapping[str, Tensor], dropout: float = 0.0
) -> Transformer:
    """A network that takes these tensors over, so no memory is spent on random ones."""
    with torch.device("meta"):
        network = Transformer(architecture, dropout)
    network.load_state_dict(weights, assign=True)
    return network.eval()


def save_model(model: Model, folder: Path) -> None:
    description = {
        "version": FOLDER_VERSION,
        "architecture": asdict(model.network.architecture),
        "search": asdict(model.search),
        "metadata": model.codec.to_metadata(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")
    # Through an open file, or the archive would hold the path's name.
    with (folder / WEIGHTS).open("wb") as file:
        torch.save(model.network.cpu().state_dict(), file)


def load_model(folder: Path, dropout: float = 0.0) -> Model:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if (version := description["version"]) > FOLDER_VERSION:
            raise TranslatorError(f"its format version {version} needs a newer release")
        architecture = TypeAdapter(Architecture).validate_python(description["architecture"])
        return Model(
            network_with(architecture, torch.load(folder / WEIGHTS, weights_only=True), dropout),
            Codec.from_metadata(description["metadata"]),
            TypeAdapter(SearchSettings).validate_python(description["search"]),
        )
    except Exception as error:  # torch and tokenizers raise no narrower class.
        raise TranslatorError(f"cannot open its weights: {one_line(error)}") from None
