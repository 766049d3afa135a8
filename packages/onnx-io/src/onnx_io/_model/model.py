"""The model that `load` returns."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Union

from .._errors import OnnxIOError
from .._schema.messages import Proto, copy_of, entries, text
from .._storage.document import Document, Readable, open_document
from .._storage.paths import StrPath
from .._tensors.read_only import ReadOnlyAttributes, ReadOnlyList, refuse_edit
from .._tensors.tensor import Tensor
from .._tensors.traversal import tensors_in
from .graph import Function, Graph, Node
from .header import checked_value, read_opsets, write_metadata, write_opsets
from .initializers import Initializers
from .onnx_protos import from_onnx, is_model_proto, to_onnx
from .value_types import ValueInfo

if TYPE_CHECKING:
    import onnx

ModelLike: TypeAlias = Union["Model", "onnx.ModelProto", Readable]

_log = logging.getLogger("onnx_io")


class Model(ReadOnlyAttributes):
    """An ONNX model whose weights stay in their files until they are asked for.

    `load` makes one. Its header fields, `opsets`, `metadata` and `initializers` can be changed,
    and `save` writes the changes. Any other edit is refused at once: make it on
    `to_proto(weights=False)`.

    A model can be pickled, and `copy.deepcopy` gives one with edits of its own. Neither copies
    the weights that are in files.
    """

    def __init__(self, _document: Document) -> None:
        self._document = _document
        self._proto = _document.proto
        self._graph = Graph(self._proto.graph, _document)
        self._metadata = entries(self._proto.metadata_props)
        self._opsets = read_opsets(self._proto)

    @property
    def graph(self) -> Graph:
        """The main graph."""
        return self._graph

    @property
    def inputs(self) -> list[ValueInfo]:
        """The inputs that a caller must give: the graph's, but for its initializers."""
        return ReadOnlyList(i for i in self.graph.inputs if i.name not in self.initializers)

    @property
    def outputs(self) -> list[ValueInfo]:
        """The main graph's outputs."""
        return self.graph.outputs

    @property
    def initializers(self) -> Initializers:
        """The main graph's initializers: a mapping from name to `Tensor` or `SparseTensor`.

        Assign an array to a name to replace a dense one. The array is copied and keeps its dtype.
        Python's own numbers take the old dtype, and are refused if it cannot hold them. An
        unknown name raises an `OnnxIOError` that is a `KeyError` too.
        """
        return self.graph.initializers

    @property
    def nodes(self) -> Sequence[Node]:
        """The main graph's own nodes."""
        return self.graph.nodes

    @property
    def functions(self) -> list[Function]:
        """The operators that the model defines itself."""
        return ReadOnlyList(Function(proto, self._document) for proto in self._proto.functions)

    @property
    def metadata(self) -> dict[str, str]:
        """The model's `metadata_props`. Change the dict, or assign another."""
        return self._metadata

    @metadata.setter
    def metadata(self, metadata: dict[str, str]) -> None:
        self._metadata = self._checked_mapping("metadata", metadata)

    @property
    def opsets(self) -> dict[str, int]:
        """The version of each operator domain; ONNX's own is `""`.

        Change the dict, or assign another. That converts no node.
        """
        return self._opsets

    @opsets.setter
    def opsets(self, opsets: dict[str, int]) -> None:
        opsets = self._checked_mapping("opsets", opsets)
        write_opsets(type(self._proto)(), opsets, self._document.name)  # to refuse it now
        self._opsets = opsets

    @property
    def ir_version(self) -> int:
        """The version of ONNX's file format. Assigning it converts nothing."""
        return int(self._proto.ir_version)

    @ir_version.setter
    def ir_version(self, value: int) -> None:
        self._set_field("ir_version", value)

    @property
    def producer_name(self) -> str:
        """The tool that made the model."""
        return text(self._proto.producer_name)

    @producer_name.setter
    def producer_name(self, value: str) -> None:
        self._set_field("producer_name", value)

    @property
    def producer_version(self) -> str:
        """The version of the tool that made the model."""
        return text(self._proto.producer_version)

    @producer_version.setter
    def producer_version(self, value: str) -> None:
        self._set_field("producer_version", value)

    @property
    def domain(self) -> str:
        """The model's namespace, such as `"org.example"`."""
        return text(self._proto.domain)

    @domain.setter
    def domain(self, value: str) -> None:
        self._set_field("domain", value)

    @property
    def model_version(self) -> int:
        """The version of the model itself."""
        return int(self._proto.model_version)

    @model_version.setter
    def model_version(self, value: int) -> None:
        self._set_field("model_version", value)

    @property
    def doc_string(self) -> str:
        """The model's description."""
        return text(self._proto.doc_string)

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        self._set_field("doc_string", value)

    def walk(self) -> Iterator[Node]:
        """Iterate over every node of the graph, its subgraphs and the model's functions."""
        yield from self.graph.walk()
        for function in self.functions:
            yield from function.walk()

    def tensors(self) -> dict[str, Tensor]:
        """Find every stored tensor: in initializers, attributes, subgraphs and functions.

        Returns:
            A new dict. A key is the path to the tensor, such as `"w"` or `"y/then_branch/w"`.
        """
        found = _TensorsByPlace()
        for place, proto, *_ in tensors_in(self._proto):
            while place in found:
                place += f"#{len(found)}"
            found[place] = Tensor(proto, self._document, place)
        return found

    def summary(self) -> dict[str, Any]:
        """Describe the model.

        Returns:
            A new dict of the header fields, `opsets`, and the main graph's numbers of `nodes`,
                `inputs`, `outputs` and `initializers`.
        """
        return {
            "ir_version": self.ir_version,
            "producer_name": self.producer_name,
            "producer_version": self.producer_version,
            "domain": self.domain,
            "model_version": self.model_version,
            "doc_string": self.doc_string,
            "opsets": dict(self.opsets),
            "nodes": len(self.nodes),
            "inputs": len(self.inputs),
            "outputs": len(self._proto.graph.output),
            "initializers": len(self.initializers),
        }

    def to_proto(self, *, weights: bool = True) -> "onnx.ModelProto":
        """Give the model, with its edits, as an `onnx.ModelProto`. Needs the extra `onnx`.

        Args:
            weights: Read all the weights into the proto, as `onnx.load` does. With False, large
                tensors are external-data references into the files where they lie, the model's
                own file included. Edit that proto with any tool, then pass it to `save` with
                `base_dir` set to the model's folder (or to the `base_dir` that `load` was given).

        Returns:
            A new proto, which stays usable after the model is closed.

        Raises:
            OnnxIOError: onnx is not installed, the model is closed, or a weight cannot be read.

        Example:
            >>> import numpy as np, onnx, onnx_io
            >>> w = onnx.numpy_helper.from_array(np.ones((100, 100), "float32"), "w")
            >>> graph = onnx.helper.make_graph([], "demo", [], [], [w])
            >>> onnx.save(onnx.helper.make_model(graph), "model.onnx")
            >>> proto = onnx_io.load("model.onnx").to_proto(weights=False)
            >>> proto.graph.initializer[0].name = "table"
            >>> onnx_io.save(proto, "edited.onnx", base_dir=".")
            >>> onnx_io.load("edited.onnx").initializers
            {'table': Tensor('table', float32, [100, 100])}
        """
        self._document.require_open()
        proto: onnx.ModelProto = to_onnx(current_skeleton(self), self._document, weights=weights)
        return proto

    def close(self) -> None:
        """Close the files, as the end of a `with` block does.

        The graph stays readable, and so do the arrays taken so far.
        """
        self._document.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Document, dict[str, str], dict[str, int]]:
        return self._document, self._metadata, self._opsets

    def __setstate__(self, state: tuple[Document, dict[str, str], dict[str, int]]) -> None:
        Model.__init__(self, state[0])
        self._metadata, self._opsets = state[1:]

    def __deepcopy__(self, memo: object) -> "Model":
        model = Model(self._document.copy())
        model._metadata, model._opsets = dict(self._metadata), dict(self._opsets)
        return model

    def __repr__(self) -> str:
        counts = f"{len(self.nodes)} nodes, {len(self.initializers)} initializers"
        return f"<Model {self._document.name!r}: {counts}>"

    def _set_field(self, name: str, value: object) -> None:
        old = getattr(self, name)
        checked = checked_value(value, type(old), f"{self._document.name}: {name}")
        if value != old:
            setattr(self._proto, name, checked)
            self._document.edited = True

    def _checked_mapping(self, name: str, value: object) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise OnnxIOError(
                f"{self._document.name}: {name} is a dict, not {type(value).__name__}"
            )
        return value if type(value) is dict else dict(value)


class _TensorsByPlace(dict[str, Tensor]):
    """The caller's own dict, in which an array would replace nothing in the model."""

    def __setitem__(self, place: str, tensor: Tensor) -> None:
        if not isinstance(tensor, Tensor):
            refuse_edit(f"tensor {place!r}")
        super().__setitem__(place, tensor)


def load(source: Readable, *, base_dir: StrPath | None = None) -> Model:
    """Open an ONNX model without reading its weights.

    Args:
        source: A path, the file's content as bytes, or a binary file object. A `str` is always
            a path. What `open(path, "rb")` gives is read lazily, like its path; any other file
            object is read to its end.
        base_dir: The folder of the external data. By default it is the model's own folder, so
            bytes and in-memory files with external data need it.

    Returns:
        The model. It holds its files open until it is closed or garbage-collected.

    Raises:
        OnnxIOError: The file is missing, unreadable, damaged or not ONNX. Faults in external
            data are raised later, when a tensor is read or saved.

    Example:
        >>> import numpy as np, onnx, onnx_io
        >>> bias = onnx.numpy_helper.from_array(np.float32([1, 2]), "bias")
        >>> graph = onnx.helper.make_graph([], "demo", [], [], [bias])
        >>> onnx.save(onnx.helper.make_model(graph), "model.onnx")
        >>> with onnx_io.load("model.onnx") as model:
        ...     print(model.initializers["bias"].numpy())
        [1. 2.]
    """
    model = Model(open_document(source, "ModelProto", base_dir))
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("loaded %r: %r", model._document.name, model.summary())
    return model


@contextlib.contextmanager
def opened_model(value: Any, base_dir: StrPath | None = None) -> Iterator[Model]:
    """The caller's model as it is, or one that is opened for the block."""
    if isinstance(value, Model):
        if base_dir is not None:
            raise OnnxIOError(f"{value._document.name}: is loaded already; give base_dir= to load")
        yield value
    elif is_model_proto(value):
        with Model(from_onnx(value, base_dir)) as model:
            yield model
    elif isinstance(value, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(
        value, "read"
    ):
        with load(value, base_dir=base_dir) as model:
            yield model
    elif type(value).__module__.startswith("onnx_ir"):
        raise OnnxIOError("expected an onnx.ModelProto: pass onnx_ir.to_proto(model)")
    else:
        raise OnnxIOError(f"expected a Model or an onnx.ModelProto, not {type(value).__name__}")


def document_of(model: Model) -> Document:
    return model._document


def is_unmodified(model: Model) -> bool:
    stored = entries(model._proto.metadata_props), read_opsets(model._proto)
    return not model._document.edited and (model.metadata, model.opsets) == stored


def current_skeleton(model: Model) -> Proto:
    """A copy of the skeleton, with the model's metadata and opsets as they are now."""
    skeleton = copy_of(model._proto)
    write_metadata(skeleton, model.metadata, model._document.name)
    write_opsets(skeleton, model.opsets, model._document.name)
    return skeleton
