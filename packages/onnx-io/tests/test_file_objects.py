import gzip
import io
import tracemalloc
import zipfile

import onnx
import pytest
from builders import arrays_of, assert_same, onnx_arrays, sum_model, written, written_external

import onnx_io
from onnx_io import OnnxIOError

MODEL = sum_model()


def test_a_model_goes_through_archives_and_memory(tmp_path):
    source = written_external(MODEL, tmp_path / "m.onnx")
    with gzip.open(tmp_path / "m.gz", "wb") as file:
        onnx_io.save(source, file)
    with gzip.open(tmp_path / "m.gz") as file:
        model = onnx_io.load(file)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive, archive.open("m", "w") as file:
        onnx_io.save(model, file)
    with zipfile.ZipFile(buffer) as archive:
        assert archive.read("m") == MODEL.SerializeToString()
        assert onnx_io.load(archive.open("m")).to_proto() == MODEL


def test_an_open_file_is_read_lazily_and_finds_its_data(tmp_path):
    proto = sum_model(count=500_000)
    for path in (written(proto, tmp_path / "a"), written_external(proto, tmp_path / "b")):
        tracemalloc.start()
        with path.open("rb") as file:
            model = onnx_io.load(file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 500_000
        assert_same(arrays_of(model), onnx_arrays(proto))


def test_a_file_is_read_and_written_from_its_position(tmp_path):
    with (tmp_path / "bundle").open("wb") as file:
        file.write(b"header")
        onnx_io.save(MODEL, file)
    with (tmp_path / "bundle").open("rb") as file:
        assert file.read(6) == b"header"
        assert onnx_io.load(file).to_proto() == MODEL


def test_a_raw_file_that_takes_a_little_at_a_time_gets_it_all():
    class Trickle(io.RawIOBase):
        content = b""

        def write(self, data):
            self.content += data[:1000]
            return len(data[:1000])

    onnx_io.save(MODEL, file := Trickle())
    assert onnx.load_from_string(file.content) == MODEL


def test_wrong_files(tmp_path):
    path = written(large := sum_model(count=100_000), tmp_path / "m.onnx")
    (closed := io.BytesIO()).close()
    for file, words in ((io.StringIO("a"), "open as text"), (closed, "closed file")):
        for use in (onnx_io.load, lambda file: onnx_io.save(MODEL, file)):
            with pytest.raises(OnnxIOError, match=words):
                use(file)
    with pytest.raises(OnnxIOError, match="external data needs a path"):
        onnx_io.save(MODEL, io.BytesIO(), external_data=True)
    with path.open("r+b") as file, pytest.raises(OnnxIOError, match="read from this file"):
        onnx_io.save(path, file)
    assert onnx.load(path) == large
