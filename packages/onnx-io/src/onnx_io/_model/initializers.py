"""A graph's initializers by name, and their replacement."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

from .._errors import OnnxIOError, UnknownNameError
from .._schema.element_types import BY_CODE
from .._schema.messages import Proto, copy_of, text
from .._storage.document import Document
from .._tensors.arrays import as_array, store_array
from .._tensors.read_only import ReadOnlyAttributes, refuse_edit
from .._tensors.sparse import SparseTensor
from .._tensors.tensor import Tensor


class Initializers(ReadOnlyAttributes, Mapping[str, Tensor | SparseTensor]):
    """A graph's initializers by name. Assign an array to a name to replace that initializer."""

    def __init__(self, graph: Proto, document: Document) -> None:
        self._graph = graph
        self._document = document

    @cached_property
    def _positions(self) -> dict[str, int]:
        """Each name's index among the dense initializers, followed by the sparse ones."""
        sparse_values = (sparse.values for sparse in self._graph.sparse_initializer)
        tensors = chain(self._graph.initializer, sparse_values)
        return {text(tensor.name): index for index, tensor in enumerate(tensors)}

    @cached_property
    def _declarations(self) -> dict[str, list[Proto]]:
        """The tensor types that the graph declares for each name."""
        found: dict[str, list[Proto]] = {}
        for info in chain(self._graph.input, self._graph.output, self._graph.value_info):
            if info.type.HasField("tensor_type"):
                found.setdefault(text(info.name), []).append(info.type.tensor_type)
        return found

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __repr__(self) -> str:
        return repr(dict(self))

    def __getitem__(self, name: str) -> Tensor | SparseTensor:
        if name not in self._positions:
            raise UnknownNameError(f"{self._document.name}: there is no initializer {name!r}")
        index, dense = self._positions[name], self._graph.initializer
        if index < len(dense):
            return Tensor(dense[index], self._document)
        return SparseTensor(self._graph.sparse_initializer[index - len(dense)], self._document)

    def __delitem__(self, name: str) -> None:
        refuse_edit("the set of initializers")

    def __setitem__(self, name: str, value: Any) -> None:
        where = f"{self._document.name}: initializer {name!r}"
        if isinstance(self[name], SparseTensor):
            raise OnnxIOError(f"{where}: is sparse, and only dense initializers can be replaced")
        index, dense = self._positions[name], self._graph.initializer
        # A new message, so that a Tensor taken earlier keeps its values.
        old, new = dense[index], copy_of(dense[index])
        array = as_array(value, BY_CODE.get(old.data_type), where)
        store_array(new, array.copy(), self._document.deferred, where)
        self._document.deferred.discard(old.raw_data)
        # `data_location` stays, so that a save puts the new data where the old was.
        new.ClearField("external_data")
        new.ClearField("segment")
        if not new.HasField("raw_data"):
            new.ClearField("data_location")
        if (old.data_type, list(old.dims)) != (new.data_type, list(new.dims)):
            for declared in self._declarations.get(name, []):
                _update_declaration(declared, new)
        del dense[index]
        dense.insert(index, new)
        self._document.edited = True


def _update_declaration(declared: Proto, tensor: Proto) -> None:
    """Runtimes refuse an initializer that disagrees with the type that the graph declares."""
    declared.elem_type = tensor.data_type
    dims = declared.shape.dim
    if len(dims) != len(tensor.dims) and declared.HasField("shape"):
        del dims[:]
        for size in tensor.dims:
            dims.add(dim_value=size)
    for dim, size in zip(dims, tensor.dims, strict=False):
        if dim.HasField("dim_value"):
            dim.dim_value = size
