"""Translating with a model file, in onnxruntime."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

import onnx_io
from nmt_inputters import InputtersError, Loader
from translator.errors import TranslatorError
from translator.text import MOST_TOKENS, Codec

Ids = NDArray[np.int64]
BATCH_TOKENS = 512


class ModelFile:
    def __init__(self, path: Path) -> None:
        with onnx_io.load(path) as model:
            try:
                self.codec = Codec.from_metadata(model.metadata)
            except TranslatorError as error:
                raise TranslatorError(f"{path}: {error}") from None
            except (InputtersError, ValueError, LookupError, TypeError) as error:
                raise TranslatorError(f"{path}: its metadata is damaged: {error}") from None
        options = onnxruntime.SessionOptions()
        # Its idle threads would spin on the cores that the work between two batches needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no narrower base.
            cause = " ".join(str(error).split())
            raise TranslatorError(f"{path}: onnxruntime cannot load it: {cause}") from None

    def search(self, src: Ids) -> Ids:
        tokens: Ids = self._session.run(["tgt"], {"src": src})[0]
        return tokens


def translate(lines: Sequence[str], codec: Codec, search: Callable[[Ids], Ids]) -> list[str]:
    """One translation a line. `search` takes a batch of source ids to one of target ids."""
    parts = [
        (number, " ".join(tokens[start : start + MOST_TOKENS]))
        for number, tokens in enumerate(map(codec.tokens, lines))
        for start in range(0, len(tokens), MOST_TOKENS)
    ]
    results: dict[int, str] = {}
    sources = [source for _, source in parts]
    # Shuffling puts lines of like length together, and `indices` says where each belongs.
    loader = Loader(sources, codec.vocabs, source_only=True, shuffle=True, max_tokens=BATCH_TOKENS)
    for batch in loader:
        results.update(zip(batch.indices, map(codec.text, search(batch.src)), strict=True))
    translations = [""] * len(lines)
    for index, (number, _) in enumerate(parts):
        translations[number] = f"{translations[number]} {results[index]}".strip()
    return translations
