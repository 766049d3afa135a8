"""The model that `load` returns."""

import contextlib
import logging
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Union

from .._errors import OnnxIOError
from .._schema.messages import Proto, copy_of, entries, text
from .._storage.document import Document, PathOrBytes, open_document
from .._tensors.arrays import utf8
from .._tensors.tensor import Tensor
from .._tensors.traversal import tensors_in
from .._wire.sources import StrPath
from .graph import Function, Graph, Node
from .initializers import Initializers
from .onnx_protos import from_onnx, is_model_proto, to_onnx
from .value_types import ValueInfo

if TYPE_CHECKING:
    import onnx

ModelLike: TypeAlias = Union["Model", "onnx.ModelProto", PathOrBytes]

_log = logging.getLogger("onnx_io")


class Model:
    """An ONNX model whose weights stay in their files until they are asked for."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._proto = document.proto
        self.graph = Graph(self._proto.graph, document)
        self.metadata: dict[str, str] = entries(self._proto.metadata_props)

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs that a caller must give: the graph's, but for its initializers."""
        return [info for info in self.graph.inputs if info.name not in self.initializers]

    @property
    def outputs(self) -> list[ValueInfo]:
        return self.graph.outputs

    @property
    def initializers(self) -> Initializers:
        return self.graph.initializers

    @property
    def nodes(self) -> Sequence[Node]:
        """The main graph's own nodes."""
        return self.graph.nodes

    @property
    def functions(self) -> list[Function]:
        return [Function(proto, self._document) for proto in self._proto.functions]

    @property
    def opsets(self) -> dict[str, int]:
        """The version of each operator domain. ONNX's own domain is ""."""
        return {text(opset.domain): opset.version for opset in self._proto.opset_import}

    def walk(self) -> Iterator[Node]:
        """Every node of the graph, its subgraphs and the model's functions."""
        yield from self.graph.walk()
        for function in self.functions:
            yield from function.walk()

    def tensors(self) -> dict[str, Tensor]:
        """Every stored tensor, wherever it sits, by the name of that place."""
        found: dict[str, Tensor] = {}
        for place, proto, _ in tensors_in(self._proto):
            while place in found:
                place += f"#{len(found)}"
            found[place] = Tensor(proto, self._document, place)
        return found

    def summary(self) -> dict[str, Any]:
        """The model's header, and the counts of its main graph."""
        proto = self._proto
        return {
            "ir_version": proto.ir_version,
            "producer_name": text(proto.producer_name),
            "producer_version": text(proto.producer_version),
            "domain": text(proto.domain),
            "model_version": proto.model_version,
            "doc_string": text(proto.doc_string),
            "opsets": self.opsets,
            "nodes": len(self.nodes),
            "inputs": len(self.inputs),
            "outputs": len(proto.graph.output),
            "initializers": len(self.initializers),
        }

    def to_proto(self) -> "onnx.ModelProto":
        """The model with its edits and all its weights in memory, as `onnx.load` would give it."""
        self._document.require_open()
        proto: onnx.ModelProto = to_onnx(current_skeleton(self), self._document)
        return proto

    def close(self) -> None:
        """Let go of the files. The graph stays readable, and so do the arrays taken so far."""
        self._document.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> "Model":
        """A model to edit apart from this one. No weights are copied."""
        model = Model(self._document.copy())
        model.metadata = dict(self.metadata)
        return model

    def __repr__(self) -> str:
        counts = f"{len(self.nodes)} nodes, {len(self.initializers)} initializers"
        return f"<Model {self._document.name!r}: {counts}>"


def load(source: PathOrBytes, *, base_dir: StrPath | None = None) -> Model:
    """Open a model. A str or a Path is always a path, and bytes are always content.

    `base_dir` is the folder of the external data; for a path it is the model's own by default.
    """
    model = Model(open_document(source, "ModelProto", base_dir))
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("loaded %r: %r", model._document.name, model.summary())
    return model


@contextlib.contextmanager
def opened_model(value: ModelLike, base_dir: StrPath | None = None) -> Iterator[Model]:
    """The caller's model as it is, or one that is opened for the block."""
    if isinstance(value, Model):
        if base_dir is not None:
            raise OnnxIOError(f"{value._document.name}: is loaded already; give base_dir= to load")
        yield value
    elif isinstance(value, str | os.PathLike | bytes | bytearray | memoryview):
        with load(value, base_dir=base_dir) as model:
            yield model
    elif is_model_proto(value):
        with Model(from_onnx(value, base_dir)) as model:
            yield model
    else:
        raise OnnxIOError(f"expected a Model or an onnx.ModelProto, not {type(value).__name__}")


def document_of(model: Model) -> Document:
    return model._document


def is_unmodified(model: Model) -> bool:
    return not model._document.edited and model.metadata == entries(model._proto.metadata_props)


def current_skeleton(model: Model) -> Proto:
    """A copy of the skeleton with the model's metadata. Entries that did not change stay whole."""
    skeleton = copy_of(model._proto)
    pairs, stored = skeleton.metadata_props, entries(skeleton.metadata_props)
    for index in reversed(range(len(pairs))):
        if text(pairs[index].key) not in model.metadata:
            del pairs[index]
    by_key = {text(pair.key): pair for pair in pairs}
    for key, value in model.metadata.items():
        where = f"{model._document.name}: metadata {key!r}"
        for item in (key, value):
            if not isinstance(item, str):
                raise OnnxIOError(f"{where}: keys and values are str, not {type(item).__name__}")
        if stored.get(key) != value:
            pair = by_key[key] if key in by_key else pairs.add(key=utf8(key, where))
            pair.value = utf8(value, where)
    return skeleton
