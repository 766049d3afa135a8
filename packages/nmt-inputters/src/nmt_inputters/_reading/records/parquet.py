"""Parquet files, through pyarrow."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any

from ..._errors import InputError, import_extra
from ..decoding import DecodeError, chunks_of, compression_of, decompressed, refuse_other_formats
from ..text_file import TextFile
from .names import NameFinder

_BATCH_ROWS = 1024
_BUFFER_BYTES = 1 << 20


def read_parquet(file: TextFile, names: Sequence[str]) -> Iterator[Sequence[str]]:
    """The named cells of each row. A null is empty."""
    arrow = import_extra("pyarrow", "parquet", "Reading Parquet")
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with ExitStack() as stack:
        try:
            stream = _seekable(stack.enter_context(file.open()), file.name, stack)
            # With a buffer, pyarrow reads page by page, however large a row group is.
            table = parquet.ParquetFile(
                stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            columns = _find_columns(table.schema_arrow.empty_table().flatten(), names, file.name)
            for group in range(table.num_row_groups):
                for batch in table.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
                    flat = arrow.Table.from_batches([batch]).flatten()
                    texts = (flat[name].cast(arrow.large_string()) for name in columns)
                    yield from zip(*(text.fill_null("").to_pylist() for text in texts), strict=True)
        except DecodeError as error:
            raise InputError.at(file.name, None, str(error)) from error
        except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            cause = f"cannot be read as Parquet ({' '.join(str(error).split())})"
            raise InputError.at(file.name, None, cause) from error


def _seekable(stream: IO[bytes], name: str, stack: ExitStack) -> IO[bytes]:
    """Parquet's index is at its end, so a pipe or an archive is copied to a temporary file."""
    if stream.seekable():
        refuse_other_formats(head := stream.read(512))
        stream.seek(0)
        if not compression_of(head):
            return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(decompressed(chunks_of(stream), name))
    return copy


def _find_columns(empty_table: Any, names: Sequence[str], file: str) -> list[str]:
    finder = NameFinder(file, names, "column")
    places = finder.find(tuple(empty_table.column_names))
    finder.require_all()
    fields = [empty_table.field(place) for place in places]
    for field in fields:
        if field.type.num_fields:
            raise InputError.at(file, None, f"the column {field.name!r} is not text: {field.type}")
    return [field.name for field in fields]
