"""Sparse tensors, and their dense form."""

import contextlib

import numpy as np

from .._errors import OnnxIOError
from .._schema.element_types import Array
from .._schema.messages import Proto
from .tensor import BaseTensor, Tensor

MAX_DENSE_BYTES = 1 << 31


class SparseTensor(BaseTensor):
    """A tensor that is stored as its non-zero `values` and their `indices`."""

    @property
    def _values_proto(self) -> Proto:
        return self._proto.values

    @property
    def values(self) -> Tensor:
        """The stored values, in one dimension."""
        return Tensor(self._proto.values, self._document)

    @property
    def indices(self) -> Tensor:
        """Each value's flat position, or a row of coordinates for each value."""
        return Tensor(self._proto.indices, self._document, f"{self.name}/indices")

    def numpy(self, *, copy: bool = False) -> Array:
        """Build the dense array.

        Args:
            copy: Make the array writable.

        Returns:
            An array of the tensor's shape, with zeros where no value is stored.

        Raises:
            OnnxIOError: The data cannot be read, an index is out of range, or the array would
                take more than 2 GiB.
        """
        values = self.values.numpy(copy=True)
        positions = self._positions()
        with self._error_context():
            count = self._count()
            if count * values.itemsize > MAX_DENSE_BYTES:
                raise OnnxIOError(
                    f"its dims {list(self.shape)} are past the limit of 2 GiB for a dense copy; "
                    "read its .values and .indices"
                )
            is_text = values.dtype == object
            flat = np.full(count, "", object) if is_text else np.zeros(count, values.dtype)
            flat[positions] = values.reshape(-1)
            return self._shaped(flat, copy=copy)

    def _positions(self) -> Array:
        count = self.values.size
        if not count:
            return np.zeros(0, np.int64)
        indices = self.indices.numpy(copy=True)
        with self._error_context():
            bounds = self.shape if indices.ndim == 2 else (self._count(),)
            if indices.dtype.kind in "iu" and indices.shape in ((count,), (count, len(bounds))):
                coordinates = indices.astype(np.int64).reshape(count, len(bounds)).T
                with contextlib.suppress(ValueError, OverflowError):
                    return np.asarray(np.ravel_multi_index(tuple(coordinates), bounds))
            raise OnnxIOError(f"its indices disagree with its {count} values or its dims")


def check_indices(tensor: SparseTensor) -> None:
    tensor._positions()
