import os

import numpy as np
import onnx
import pytest
from builders import (
    arrays_of,
    assert_same,
    external_model,
    model_of,
    names_in,
    onnx_arrays,
    sum_model,
    weights,
    written,
    written_external,
)

import onnx_io
from onnx_io import OnnxIOError

DATA = weights(4).tobytes()


def read(path):
    return onnx_io.load(path).initializers["w"].numpy()


def test_data_that_onnx_wrote(tmp_path, monkeypatch):
    path = written_external(sum_model(), tmp_path / "m.onnx")
    monkeypatch.chdir(tmp_path)
    model = onnx_io.load("m.onnx")
    monkeypatch.chdir("/")
    assert_same(arrays_of(model), onnx_arrays(sum_model()))
    assert model.to_proto() == onnx.load(path)


def test_bytes_and_protos_take_a_base_dir(tmp_path):
    path = written_external(sum_model(), tmp_path / "a" / "m.onnx")
    expected = onnx_arrays(sum_model())
    assert_same(arrays_of(onnx_io.load(path.read_bytes(), base_dir=path.parent)), expected)
    with pytest.raises(OnnxIOError, match=r"missing.*base_dir="):
        arrays_of(onnx_io.load(path.read_bytes()))

    proto = onnx.load(path, load_external_data=False)
    with pytest.raises(OnnxIOError, match=r"missing.*base_dir="):
        onnx_io.save(proto, tmp_path / "b.onnx")
    onnx_io.save(proto, tmp_path / "b.onnx", base_dir=path.parent)
    assert_same(onnx_arrays(onnx.load(tmp_path / "b.onnx")), expected)


@pytest.mark.parametrize("location", ["sub/w.bin", "./sub/w.bin", "sub\\w.bin", "link.bin"])
def test_locations_inside_the_folder(location, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "w.bin").write_bytes(b"pad" + DATA + b"more")
    (tmp_path / "link.bin").symlink_to("sub/w.bin")
    path = written(external_model(location=location, offset=3), tmp_path / "m.onnx")
    assert read(path).tobytes() == DATA


@pytest.mark.parametrize(
    "location",
    ["../w.bin", "sub/../../w.bin", "..\\w.bin", "{}/w.bin", "C:\\w.bin", "file", "folder/w.bin"],
)
def test_locations_outside_the_folder(location, tmp_path):
    (tmp_path / "w.bin").write_bytes(DATA)
    path = written(external_model(location=location.format(tmp_path)), tmp_path / "in" / "m.onnx")
    (path.parent / "file").symlink_to(tmp_path / "w.bin")
    (path.parent / "folder").symlink_to(tmp_path)
    model = onnx_io.load(path)
    for use in (lambda: read(path), model.to_proto, lambda: onnx_io.save(model, tmp_path / "x")):
        with pytest.raises(OnnxIOError, match=r"m\.onnx.*outside the folder"):
            use()


def test_a_folder_whose_name_only_begins_alike_is_outside(tmp_path):
    path = written(external_model(location="w.bin"), tmp_path / "in" / "m.onnx")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "w.bin").write_bytes(DATA)
    (path.parent / "w.bin").symlink_to(tmp_path / "inner" / "w.bin")
    with pytest.raises(OnnxIOError, match="outside the folder"):
        read(path)


def test_the_hugging_face_cache_loads_and_its_blobs_are_never_written(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    written_external(sum_model(), blobs / "m.onnx", "m.onnx_data")
    snapshot.mkdir(parents=True)
    for name, blob in {"m.onnx": "aa", "m.onnx_data": "bb"}.items():
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    before = [(blobs / name).read_bytes() for name in ("aa", "bb")]
    model = onnx_io.load(snapshot / "m.onnx")
    for opened in (model, onnx_io.load(snapshot / "m.onnx", base_dir=snapshot)):
        assert_same(arrays_of(opened), onnx_arrays(sum_model()))
    onnx_io.save(model.to_proto(weights=False), tmp_path / "copy.onnx", base_dir=snapshot)
    assert_same(onnx_arrays(onnx.load(tmp_path / "copy.onnx")), onnx_arrays(sum_model()))

    model.metadata["k"] = "v"
    onnx_io.save(model, snapshot / "m.onnx")
    assert [(blobs / name).read_bytes() for name in ("aa", "bb")] == before
    assert names_in(snapshot) == ["m.onnx", "m.onnx.data"]
    assert_same(onnx_arrays(onnx.load(snapshot / "m.onnx")), onnx_arrays(sum_model()))


@pytest.mark.parametrize(
    ("reference", "content", "words"),
    [
        ({}, None, r"w\.bin.*missing"),
        ({}, b"", r"w\.bin.*cut short.*at least 16.*empty"),
        ({"offset": 4}, DATA, r"w\.bin.*cut short.*16 bytes.*at least 20"),
        ({"offset": 2**63}, DATA, "cut short"),
        ({"length": 2**50}, DATA, "cut short"),
        ({"length": 8}, DATA, "dims .* disagree"),
        ({"offset": -1}, DATA, "offset, '-1', is not a number"),
        ({"length": "1e3"}, DATA, "length, '1e3', is not a number"),
        ({}, b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 16\n", "Git LFS"),
        ({}, b"<!DOCTYPE html><html></html>", "HTML"),
        ({"offset": 99}, b"ir_version: 10", "text-format"),
        ({"location": ""}, DATA, "no file name"),
        ({"location": "a\0"}, DATA, "no file name"),
        ({"location": "."}, DATA, "folder"),
    ],
)
def test_bad_data_is_refused_when_it_is_read(reference, content, words, tmp_path):
    if content is not None:
        (tmp_path / "w.bin").write_bytes(content)
    path = written(external_model(**{"location": "w.bin"} | reference), tmp_path / "m.onnx")
    assert onnx_io.load(path).initializers["w"].shape == (4,)
    with pytest.raises(OnnxIOError, match=rf"m\.onnx: tensor 'w'.*{words}"):
        read(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "w.bin")
    for path in (tmp_path / "w.bin", written(external_model(location="w.bin"), tmp_path / "m")):
        with pytest.raises(OnnxIOError, match="not a regular file"):
            read(path)


def test_a_tensor_can_hold_a_whole_model(tmp_path):
    inner = np.frombuffer(sum_model().SerializeToString(), np.uint8)
    proto = model_of(initializers=[onnx.numpy_helper.from_array(inner, "w")])
    assert_same(read(written_external(proto, tmp_path / "m.onnx")), inner)


def test_more_data_files_than_descriptors(tmp_path):
    resource = pytest.importorskip("resource")
    proto = sum_model(terms=300)
    path = written_external(proto, tmp_path / "a" / "m.onnx", all_tensors_to_one_file=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        model = onnx_io.load(path)
        others = [onnx_io.load(path) for _ in range(5)]
        assert_same(arrays_of(others[-1]), arrays := arrays_of(model))
        onnx_io.save(model, tmp_path / "m.onnx", shard_size=1)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_same(arrays, onnx_arrays(proto))
    assert_same(onnx_arrays(onnx.load(tmp_path / "m.onnx")), arrays)
