"""A model file, opened: its tokenizers, and its search in an onnxruntime session."""

import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

import onnx_io
from translator._errors import TranslatorError, one_line
from translator._text.codec import FORMAT_VERSION, SETTINGS_KEY, Codec, TextCodec
from translator._text.version_1 import Version1Codec

SEARCH_KEY = "translator.search"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
VERSION_1_BEAMS = 5
BATCHES_FOR_EACH_THREAD = 2


class Results(NamedTuple):
    """What a search gives for a batch, as the file's outputs of these names."""

    # (sentence, rank, position)
    hypotheses: NDArray[np.int64]
    # (sentence, rank); minus infinity where the search found no more hypotheses.
    scores: NDArray[np.float32]
    # (sentence,): whether the best hypothesis was stopped by the length limit.
    truncated: NDArray[np.bool_]


def format_version(metadata: Mapping[str, str]) -> int:
    if SETTINGS_KEY not in metadata:
        raise TranslatorError("it has no vocabularies, so `translator` did not write it")
    version: int = json.loads(metadata[SETTINGS_KEY])["version"]
    if version > FORMAT_VERSION:
        raise TranslatorError(f"its format version {version} needs a newer release")
    return version


def open_session(path: Path, threads: int, device: str) -> Any:
    if PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise TranslatorError(
            "this onnxruntime has no CUDA provider: "
            "pip uninstall onnxruntime && pip install onnxruntime-gpu"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Shapes change at every step, so a memory plan would never be used twice.
    options.enable_mem_pattern = False
    # Its idle threads would spin on the cores that the work between two batches needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(path, options, [PROVIDERS[device]])
    except Exception as error:  # Its errors have no narrower base.
        raise TranslatorError(f"{path}: onnxruntime cannot load it: {one_line(error)}") from None
    if PROVIDERS[device] not in session.get_providers():
        raise TranslatorError("onnxruntime could not start CUDA: check the driver and cuDNN")
    return session


def identity(path: Path) -> tuple[int, ...] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)


class ModelFile:
    codec: TextCodec

    def __init__(self, path: Path, threads: int, device: str) -> None:
        try:
            with onnx_io.load(path) as model:
                metadata = dict(model.metadata)
        except onnx_io.OnnxIOError as error:
            raise TranslatorError(str(error)) from None
        try:
            self.version = format_version(metadata)
            if self.version == 1:
                self.codec, self.beams = Version1Codec(metadata), VERSION_1_BEAMS
            else:
                self.codec = Codec.from_metadata(metadata)
                self.beams = json.loads(metadata[SEARCH_KEY])["beams"]
        except TranslatorError as error:
            raise TranslatorError(f"{path}: {error}") from None
        except Exception as error:  # tokenizers raises no narrower class.
            raise TranslatorError(f"{path}: its metadata is damaged: {one_line(error)}") from None
        self.path, self.threads, self.device = path.absolute(), threads, device
        self.opened, self.lock = identity(path), threading.Lock()
        # By their thread counts. Each holds a copy of the weights.
        self.sessions, self.used = {threads: open_session(path, threads, device)}, set[int]()

    def plan_work(self, batches: int) -> tuple[Any, int]:
        """A session, and how many batches to run in it at once.

        Threads that each have a batch never wait for each other. With few batches, they share
        each product instead, which needs a session with other settings.
        """
        side_by_side = self.device == "cpu" and batches >= BATCHES_FOR_EACH_THREAD * self.threads
        threads = 1 if side_by_side else self.threads
        with self.lock:
            # A file that was replaced since is another model.
            if threads not in self.sessions and identity(self.path) == self.opened:
                self.sessions = {count: self.sessions[count] for count in self.used}
                self.sessions[threads] = open_session(self.path, threads, self.device)
            threads = threads if threads in self.sessions else next(iter(self.sessions))
            self.used.add(threads)
            return self.sessions[threads], self.threads // threads

    def check_options(self, beams: int, n_best: int, max_length: int | None) -> None:
        if self.version == 1 and (beams, n_best, max_length) != (self.beams, 1, None):
            raise TranslatorError(
                f"{self.path}: a file of format version 1 always gives the best of {self.beams} "
                "beams, and has its own length limit. Train it again to choose these"
            )

    def search(
        self, session: Any, src: NDArray[np.int64], beams: int, max_length: int | None
    ) -> Results:
        if self.version == 1:
            (best,) = session.run(["tgt"], {"src": src})
            no_scores = np.full((len(src), 1), np.nan, np.float32)
            return Results(best[:, None], no_scores, np.zeros(len(src), bool))
        inputs = {"src": src, "beams": np.array([beams], np.int64)}
        if max_length is not None:
            inputs["max_length"] = np.array([max_length], np.int64)
        return Results(*session.run(list(Results._fields), inputs))
