"""Opening whatever the user names as a model. A name can be checked without importing torch."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from translator._errors import TranslatorError
from translator._models.hugging_face.languages import Task as Task

if TYPE_CHECKING:
    from translator._models.model import Model

WEIGHTS_FOLDER, DESCRIPTION = "weights", "model.json"


class Opened(NamedTuple):
    model: "Model"
    # What its source tokenizer puts before each sentence, if that was chosen on opening.
    prefix: str | None = None
    # Whether it is a T5 that has been told no task.
    lacks_prefix: bool = False


def own_weights(name: str) -> Path | None:
    """Where `translator train` left its weights, if that is what the name means."""
    for folder in (Path(name, WEIGHTS_FOLDER), Path(name)):
        if (folder / DESCRIPTION).is_file() and not (folder / "config.json").exists():
            return folder
    return None


def check_name(name: str) -> None:
    """Refuse what transformers would take for a name on the Hub, and answer with a riddle."""
    path = Path(name)
    if own_weights(name) or (path / "config.json").exists():
        return
    if (path / "model.onnx").exists():
        cause = f"it has no folder `{WEIGHTS_FOLDER}`: run its `translator train` command again"
    elif path.exists():
        cause = "it is no folder of a Hugging Face model, or of `translator train`"
    elif name.startswith((".", "~")) or path.is_absolute() or len(path.parts) > 2:
        cause = "there is no such folder"
    else:
        return
    raise TranslatorError(f"{name}: {cause}")


def open_model(place: str, task: Task, name: str) -> Opened:
    """The model at a folder or under a name on the Hub. Errors call it `name`."""
    from translator._models.model import load_model

    try:
        if folder := own_weights(place):
            if task.prefix is not None:
                raise TranslatorError("a trained model keeps its prefix, so give none")
            return Opened(load_model(folder))
        from translator._models.hugging_face.loading import load_pretrained

        model, prefix = load_pretrained(place, task)
    except TranslatorError as error:
        raise TranslatorError(f"{name}: {error}") from None
    is_t5 = model.network.architecture.positions == "relative"
    return Opened(model, prefix, is_t5 and prefix is None)
