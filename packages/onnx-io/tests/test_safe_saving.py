"""What a save does to the files that were there before it."""

import itertools
import json
import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
from builders import (
    arrays_of,
    assert_same,
    contents_of,
    names_in,
    onnx_arrays,
    references,
    sum_model,
    written,
    written_external,
)
from interrupted_save import LAYOUTS, fail_at_step

import onnx_io
from onnx_io import OnnxIOError

OLD, NEW = sum_model(seed=0), sum_model(seed=10)
OLD_LARGE = sum_model(count=100_000)  # a small file would be read whole
CHANGES = list(itertools.product(LAYOUTS, repeat=2))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def assert_holds(path, proto):
    assert_same(onnx_arrays(onnx.load(path)), onnx_arrays(proto))


@pytest.mark.parametrize(("before", "after"), CHANGES)
def test_models_and_arrays_taken_earlier_stay_right(before, after, tmp_path):
    path = tmp_path / "m.onnx"
    onnx_io.save(OLD_LARGE, path, **LAYOUTS[before])
    unread, arrays = onnx_io.load(path), arrays_of(onnx_io.load(path))
    for _ in range(3):
        onnx_io.save(NEW, path, **LAYOUTS[after])
    used = {tensor.location for tensor in onnx_io.load(path).tensors().values()} - {None}
    assert set(names_in(tmp_path)) - {"weights.bin"} == {"m.onnx", *used} - {"weights.bin"}
    assert_holds(path, NEW)
    assert_same([arrays, arrays_of(unread)], [onnx_arrays(OLD_LARGE)] * 2)
    onnx_io.save(unread, path)
    assert_holds(path, OLD_LARGE)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize(("before", "after"), CHANGES)
def test_a_save_that_fails_at_any_step_changes_nothing(before, after, error, tmp_path):
    path = tmp_path / "m.onnx"
    onnx_io.save(OLD, path, **LAYOUTS[before])
    for leftover in ("m.onnx.data", "m.onnx.1.data"):
        if not (tmp_path / leftover).exists():
            (tmp_path / leftover).write_bytes(b"left by an earlier model")
    contents = contents_of(tmp_path)

    def fail():
        raise error

    for step in itertools.count():
        try:
            with fail_at_step(step, fail, ("replace", "fsync")) as progress:
                onnx_io.save(NEW, path, progress=progress, **LAYOUTS[after])
            break
        except (OnnxIOError, KeyboardInterrupt):
            assert contents_of(tmp_path) == contents
    assert step > 3
    assert_holds(path, NEW)


@posix_only
def test_a_save_that_is_killed_at_any_step_leaves_the_old_model_or_the_new(tmp_path):
    sources = written(OLD, tmp_path / "old.onnx"), written(NEW, tmp_path / "new.onnx")
    script = Path(__file__).with_name("interrupted_save.py")
    subprocess.run([sys.executable, script, *sources, tmp_path], check=True)
    old, new = ([t.raw_data for t in proto.graph.initializer] for proto in (OLD, NEW))
    for before, after in CHANGES:
        outcomes = []
        for folder in sorted(tmp_path.glob(f"{before}-{after}-*")):
            found = [t.raw_data for t in onnx.load(folder / "m.onnx").graph.initializer]
            outcomes.append("old" if found == old else "new" if found == new else "mixed")
            onnx_io.save(NEW, folder / "m.onnx", external_data=False)
            assert set(names_in(folder)) - {"weights.bin"} == {"m.onnx"}, folder
            shutil.rmtree(folder)
        assert [outcome for outcome, _ in itertools.groupby(outcomes)] == ["old", "new"]
        assert len(outcomes) > 5


@posix_only
def test_saves_to_one_path_at_once_leave_one_whole_model(tmp_path):
    def save(terms):
        onnx_io.save(sum_model(seed=terms, terms=terms), tmp_path / "m.onnx", external_data=True)

    for _ in range(5):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(save, range(1, 7)))
        terms = len(onnx_io.load(tmp_path / "m.onnx").initializers)
        assert_holds(tmp_path / "m.onnx", sum_model(seed=terms, terms=terms))
        assert len(names_in(tmp_path)) == 2


@posix_only
@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 400), pytest.param(0, 10_000, marks=pytest.mark.slow)]
)
def test_random_saves_copies_links_kills_and_races_lose_nothing(seed, steps, tmp_path):
    script = Path(__file__).with_name("random_saves.py")
    command = [sys.executable, script, tmp_path, str(seed), str(steps)]
    counts = json.loads(subprocess.check_output(command))
    assert min(counts[event] for event in ("killed", "race", "link_to_data", "restore")) > 3


def test_a_save_that_starts_and_ends_during_another(tmp_path):
    path = written_external(OLD, tmp_path / "m.onnx")
    tagged, others = onnx_io.load(path), [NEW]
    tagged.metadata["k"] = "v"

    def interrupt(written, total):
        while others:
            onnx_io.save(others.pop(), path, external_data=True)

    onnx_io.save(tagged, path, progress=interrupt)
    assert_holds(path, OLD)
    assert len(names_in(tmp_path)) == 2


def test_a_data_name_is_never_used_twice(tmp_path):
    path, names = tmp_path / "m.onnx", []
    for external in (True, True, False, True, True):
        onnx_io.save(NEW, path, external_data=external)
        names += [references(path)[0]["location"]] if external else []
    path.unlink()  # its data still shows that this is no first save
    onnx_io.save(NEW, path, external_data=True)
    assert (names[0], len({*names, references(path)[0]["location"]})) == ("m.onnx.data", 5)


def test_a_first_save_avoids_the_name_that_a_broken_neighbour_expects(tmp_path):
    written_external(OLD, tmp_path / "m.onnx").rename(tmp_path / "old.onnx")
    (tmp_path / "m.onnx.data").unlink()
    onnx_io.save(NEW, tmp_path / "m.onnx", external_data=True)
    with pytest.raises(OnnxIOError, match="missing"):
        arrays_of(onnx_io.load(tmp_path / "old.onnx"))


def test_data_that_a_neighbour_links_to_is_kept(tmp_path):
    first, second = (written_external(OLD, tmp_path / name) for name in ("a.onnx", "b.onnx"))
    (tmp_path / "b.onnx.data").unlink()
    (tmp_path / "b.onnx.data").symlink_to("a.onnx.data")
    onnx_io.save(NEW, first, external_data=True)
    assert_same(arrays_of(onnx_io.load(second)), onnx_arrays(OLD))


def test_a_neighbour_that_changes_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("onnx_io._storage.external_data._TIMESTAMP_RESOLUTION_SECONDS", -1)
    path, neighbour = tmp_path / "m.onnx", written(OLD, tmp_path / "n.onnx")
    onnx_io.save(OLD, path, external_data=True)
    shutil.copy(path, neighbour)
    onnx_io.save(NEW, path, external_data=True)
    assert_holds(neighbour, OLD)


def test_a_fixed_name_stays_and_is_never_taken_from_a_neighbour(tmp_path):
    path = tmp_path / "m.onnx"
    for proto in (NEW, OLD):
        onnx_io.save(proto, path, external_data="weights.bin")
        assert names_in(tmp_path) == ["m.onnx", "weights.bin"]
        assert_holds(path, proto)
    with pytest.raises(OnnxIOError, match=r"m\.onnx reads its weights from it"):
        onnx_io.save(NEW, tmp_path / "n.onnx", external_data="weights.bin")
    assert_holds(path, OLD)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of the names")
@pytest.mark.parametrize("name", ["modèle (1).ONNX", "a:b.onnx", "a\\b", "caf\udce9.onnx", "a..b"])
def test_any_file_name_can_have_data(name, tmp_path):
    for proto in (OLD, NEW):
        onnx_io.save(proto, tmp_path / name, external_data=True)
    assert_same(arrays_of(onnx_io.load(tmp_path / name)), onnx_arrays(NEW))
    assert len(names_in(tmp_path)) == 2


def test_editing_metadata_in_place_leaves_the_data_alone(tmp_path):
    path = written_external(OLD, tmp_path / "m.onnx")
    data = (tmp_path / "m.onnx.data").stat()
    model = onnx_io.load(path)
    for value in "ab":
        model.metadata["k"] = value
        onnx_io.save(model, path)
    assert os.path.samestat((tmp_path / "m.onnx.data").stat(), data)
    assert onnx_io.load(path).metadata == {"k": "b"}
    assert_holds(path, OLD)


def test_a_copy_in_the_same_folder_gets_data_of_its_own(tmp_path):
    onnx_io.save(onnx_io.load(written_external(OLD, tmp_path / "a.onnx")), tmp_path / "b.onnx")
    assert names_in(tmp_path) == ["a.onnx", "a.onnx.data", "b.onnx", "b.onnx.data"]


def test_only_superseded_data_named_after_the_model_is_removed(tmp_path):
    path = written_external(OLD, tmp_path / "m.onnx", "shared.bin")
    bystanders = ["m.onnx.7.data", "m.onnx.data.bak", "mm.onnx.data"]
    for name in bystanders:
        (tmp_path / name).write_bytes(b"mine")
    onnx_io.save(NEW, path, external_data=True)
    onnx_io.save(NEW, path)
    assert names_in(tmp_path) == ["m.onnx", *bystanders, "shared.bin"]


@pytest.mark.parametrize("keep", [shutil.copy, shutil.move])
@pytest.mark.parametrize("name", ["backup.onnx", "m.onnx.bak"])
def test_data_that_another_model_uses_is_kept(keep, name, tmp_path):
    path = written_external(OLD, tmp_path / "m.onnx")
    keep(path, tmp_path / name)
    onnx_io.save(NEW, path, external_data=True)
    assert_holds(path, NEW)
    assert_same(arrays_of(onnx_io.load(tmp_path / name)), onnx_arrays(OLD))


@pytest.mark.parametrize(("source", "folder"), [("m.pb", ""), ("m.onnx", "sub/")])
def test_the_data_of_the_model_that_was_loaded_is_kept(source, folder, tmp_path):
    (tmp_path / folder).mkdir(exist_ok=True)
    path = written_external(OLD, tmp_path / source, f"{folder}m.onnx.data")
    for _ in range(2):
        onnx_io.save(path, tmp_path / folder / "m.onnx")
    assert_holds(path, OLD)
    assert_holds(tmp_path / folder / "m.onnx", OLD)


@pytest.mark.parametrize("name", ["m.safetensors", "weights"])
def test_a_models_own_data_is_never_the_output(name, cli, tmp_path):
    path = written_external(OLD, tmp_path / "m.onnx", name)
    contents = contents_of(tmp_path)
    assert "holds the model's external data" in cli("convert", path, tmp_path / name).err
    assert contents_of(tmp_path) == contents


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_save_never_writes_through_a_link_or_appends(link, tmp_path):
    (tmp_path / "other").write_bytes(b"precious")
    for name in ("m.onnx", "m.onnx.data"):
        link(tmp_path / "other", tmp_path / name)
    onnx_io.save(NEW, tmp_path / "m.onnx", external_data=True)
    assert (tmp_path / "other").read_bytes() == b"precious"
    assert names_in(tmp_path) == ["m.onnx", "m.onnx.data", "other"]
    assert (tmp_path / "m.onnx.data").read_bytes().startswith(NEW.graph.initializer[0].raw_data)


@posix_only
def test_modes_follow_the_umask_and_then_the_old_files(tmp_path):
    def modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.iterdir())]

    umask = os.umask(0o027)
    try:
        onnx_io.save(OLD, tmp_path / "m.onnx", external_data=True)
        assert modes() == [0o640, 0o640]
        (tmp_path / "m.onnx").chmod(0o666)
        (tmp_path / "m.onnx.data").chmod(0o604)
        onnx_io.save(NEW, tmp_path / "m.onnx", external_data=True)
        assert modes() == [0o666, 0o604]
    finally:
        os.umask(umask)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("", "folder"),
        ("absent/m.onnx", "unwritable.*missing"),
        ("file/m.onnx", "unwritable.*not a folder"),
        ("n" * 300, "unwritable"),
    ],
)
def test_unwritable_paths(name, words, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OnnxIOError, match=words):
        onnx_io.save(NEW, tmp_path / name, external_data=True)
    assert names_in(tmp_path) == ["file"]


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    path = written(OLD, tmp_path / "m.onnx")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(OnnxIOError, match=r"unwritable.*read-only"):
        onnx_io.save(NEW, path)
    assert_holds(path, OLD)
