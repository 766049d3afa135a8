import gzip
import io
import lzma
import pickle
import re
import tracemalloc
import zipfile

import onnx
import pytest
from builders import model_of, record, sum_model, varint, weights, written
from onnx import TensorProto, helper, numpy_helper

import onnx_io
from onnx_io import OnnxIOError

MODEL = sum_model(count=4)
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 90387606\n"
HTML = "<!DOCTYPE html>\n<html><body>" + "Not found. " * 20 + "</body></html>"
CAUSES = ["missing", "empty", "cut short", "Git LFS", "HTML", "zip", "text-format", "compressed"]


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, b"content")
    return buffer.getvalue()


def as_text(form):
    return onnx.serialization.registry.get(form).serialize_proto(MODEL)


BAD_FILES = {
    "empty": (b"", "empty"),
    "lfs": (LFS.encode(), "Git LFS"),
    "lfs from Windows": (LFS.replace("\n", "\r\n").encode("utf-8-sig"), "Git LFS"),
    "html": (HTML.encode(), "HTML"),
    "html after a newline": (b"\n" + HTML.encode(), "HTML"),
    "html in UTF-16": (HTML.lower().encode("utf-16"), "HTML"),
    "html after a comment": (b"<!-- hello -->\n<HTML>", "HTML"),
    "zip": (zipped("model.onnx"), "zip"),
    "checkpoint": (zipped("archive/data.pkl"), "PyTorch checkpoint.*zip"),
    "old checkpoint": (pickle.dumps({"w": 1}, 2), "PyTorch checkpoint"),
    "textproto": (as_text("textproto"), "text-format"),
    "commented textproto": (b"# proto-file: onnx.proto\n" + as_text("textproto"), "text-format"),
    "json": (as_text("json"), "text-format"),
    "json in another order": (b'// note\n{"opsetImport": [], "irVersion": "10"}', "text-format"),
    "binary that quotes text": (b"\x08\x09\x32\x40ir_version: 9", "cut short"),
    "onnxtxt": (onnx.printer.to_text(MODEL).encode(), "text-format"),
    "gzip": (gzip.compress(MODEL.SerializeToString()), "compressed with gzip"),
    "xz": (lzma.compress(MODEL.SerializeToString()), "compressed with xz"),
    "safetensors": (b'\x08\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
    "bom": (b"\xef\xbb\xbf" + MODEL.SerializeToString(), "BOM"),
    "zeros": (bytes(2000), "not an ONNX model"),
    "text": (b"Repository not found", "not an ONNX model; it begins b'Repository not found'"),
    "tensor": (numpy_helper.from_array(weights(4)).SerializeToString(), "not an ONNX model"),
    "huge claim": (b"\x08\x09\x3a" + varint(2**60), f"cut short.*{2**60 + 12}"),
    "inner claim": (b"\x08\x09" + record(7, b"\x2a\x7f") + b"\x42\x00", "damaged.*byte 133"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_each_cause_has_its_words(kind, tmp_path, monkeypatch):
    content, words = BAD_FILES[kind]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(content)
    for source, name in (("m.onnx", "m.onnx"), (content, "<bytes>")):
        with pytest.raises(OnnxIOError, match=f"^{name}: .*{words}") as refusal:
            onnx_io.load(source)
        others = [cause for cause in CAUSES if cause not in words]
        assert not re.search(rf"\b({'|'.join(others)})\b", str(refusal.value))


@pytest.mark.parametrize("kind", ["empty", "lfs", "html after a newline", "zip"])
def test_a_tensor_file_gets_the_same_words(kind):
    content, words = BAD_FILES[kind]
    with pytest.raises(OnnxIOError, match=words):
        onnx_io.load_tensor(content)


def test_paths_that_are_not_files(tmp_path):
    for path, words in ((tmp_path / "no.onnx", "missing"), (tmp_path, "folder"), ("", "missing")):
        with pytest.raises(OnnxIOError, match=f"^{re.escape(str(path))}: .*{words}"):
            onnx_io.load(path)
    for wrong in (None, 3, io.BytesIO(), "a\0b"):
        with pytest.raises(OnnxIOError, match="path"):
            onnx_io.load(wrong)


def test_an_unknown_file_shows_its_first_100_bytes_escaped():
    with pytest.raises(OnnxIOError) as refusal:
        onnx_io.load(b"\x1b[31m" + b"a" * 94 + b"yz")
    assert str(refusal.value).endswith("\\x1b[31m" + "a" * 94 + "y'")


@pytest.mark.parametrize("letter", [b"a", b" ", b"\n", b"{", b"Z"])
def test_a_long_text_that_happens_to_be_protobuf_is_not_read(letter, tmp_path):
    (tmp_path / "m.onnx").write_bytes(letter * 2 * 9 * 12 * 92 * 200)  # whole records of each
    tracemalloc.start()
    with pytest.raises(OnnxIOError, match="not an ONNX model"):
        onnx_io.load(tmp_path / "m.onnx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000


def test_a_model_that_is_cut_anywhere_says_so():
    data = MODEL.SerializeToString()
    graph_end = len(data) - len(record(8, MODEL.opset_import[0].SerializeToString()))
    for size in set(range(1, len(data))) - {graph_end}:
        with pytest.raises(OnnxIOError, match="cut short") as refusal:
            onnx_io.load(data[:size])
        if 5 < size < graph_end:
            assert f"has {size} bytes, and should have at least {graph_end}" in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "need 12 bytes, and it has 8"),
        ({"dims": [1], "raw_data": bytes(20_000)}, "need 4 bytes, and it has 20000"),
        ({"dims": [2**40, 2**40], "raw_data": bytes(4)}, "dims .* disagree"),
        ({"dims": [2**40]}, "dims .* disagree"),
        ({"dims": [2**40], "data_type": TensorProto.INT4, "raw_data": b"a"}, "disagree"),
        ({"dims": [2**40], "data_type": TensorProto.STRING}, "disagree"),
        ({"dims": [3], "float_data": [1, 2]}, "need 3 values, and it has 2"),
        ({"dims": [-1, -1], "raw_data": bytes(4)}, "negative"),
        ({"dims": [0, 2**62, 2**62], "raw_data": b""}, "NumPy refuses"),
        ({"dims": [1] * 65, "raw_data": bytes(4)}, "limit of 64"),
        ({"data_type": 99, "raw_data": b"a"}, "data type, 99"),
        ({"data_type": TensorProto.STRING, "string_data": [b"\xff"]}, "not UTF-8"),
        ({"segment": {"begin": 0, "end": 1}, "raw_data": bytes(4)}, "segment"),
    ],
)
def test_a_tensor_that_contradicts_itself(fields, words, tmp_path):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)
    model = onnx_io.load(written(model_of(initializers=[tensor]), tmp_path / "m.onnx"))
    with pytest.raises(OnnxIOError, match=rf"m\.onnx: tensor 'w': .*{words}"):
        model.initializers["w"].numpy()


def nested(depth, count):
    tensors = [numpy_helper.from_array(weights(count), "w")]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, [count])
    graph = helper.make_graph([], "g", [], [output], tensors).SerializeToString()
    for _ in range(depth):
        graph = record(1, record(5, record(6, graph)))
    return b"\x08\x09" + record(7, graph)


@pytest.mark.parametrize("count", [1, 5000])
def test_nesting_has_a_stated_limit(count):
    [tensor] = onnx_io.load(nested(30, count)).tensors().values()
    assert tensor.numpy().tolist() == weights(count).tolist()
    for depth in (34, 2000):
        with pytest.raises(OnnxIOError, match="nesting is past the limit of 100"):
            onnx_io.load(nested(depth, count))


def test_an_error_survives_pickling():
    assert str(pickle.loads(pickle.dumps(OnnxIOError("a\x1bb")))) == "a\\x1bb"
