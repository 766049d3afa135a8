"""Random saves, copies, links, kills and races, checked against a dict of what each graph reads.

python random_saves.py FOLDER SEED STEPS

It is a script because it forks, which is unsafe in a process that has run onnxruntime.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np
import onnx
from builders import model_of
from interrupted_save import SYSTEM_CALLS, before_each_step
from onnx import numpy_helper

import onnx_io
from onnx_io import OnnxIOError

SAVED_NAMES = ["m.onnx", "n.onnx"]
COPY_NAMES = ["m.onnx.bak", "copy.onnx", "snapshot"]
LAYOUTS = [{}, {}, {"external_data": False}, *[{"external_data": True}] * 3, {"shard_size": 20_000}]


def references(proto):
    return [{e.key: e.value for e in t.external_data} for t in proto.graph.initializer]


def locations(path):
    found = references(onnx.load_from_string(path.read_bytes()))
    return {reference["location"] for reference in found if reference}


def constant_of(array):
    assert array.min() == array.max()
    return int(array[0]), array.size


def read_without_onnx_io(path):
    """Each weight's one value and its size, or None if a data file is gone."""
    proto, found = onnx.load_from_string(path.read_bytes()), {}
    for tensor, reference in zip(proto.graph.initializer, references(proto), strict=True):
        if not reference:
            array = numpy_helper.to_array(tensor)
        elif (data := path.parent / reference["location"]).exists():
            array = np.fromfile(data, np.float32, tensor.dims[0], offset=int(reference["offset"]))
        else:
            return None
        found[tensor.name] = constant_of(array)
    return found


def read_model(model):
    return {name: constant_of(tensor.numpy()) for name, tensor in model.initializers.items()}


def proto_of(weights):
    arrays = {name: np.full(size, value, np.float32) for name, (value, size) in weights.items()}
    return model_of(initializers=[numpy_helper.from_array(a, name) for name, a in arrays.items()])


class Simulation:
    def __init__(self, root, seed):
        self.random = random.Random(seed)
        self.folders = [root / "a", root / "b"]
        for folder in self.folders:
            folder.mkdir()
        self.numbers = itertools.count(1)
        self.expected = {}  # the weights of each graph file
        self.orphans = set()  # restored graphs whose data was gone: these must stay unreadable
        self.backups = collections.deque(maxlen=12)  # kept where no save can see them
        self.open_models = collections.deque(maxlen=3)
        self.counts = collections.Counter()

    def step(self):
        actions = {
            self.save_new: 5,
            self.save_loaded: 4,
            self.save_proto_twice: 3,
            self.kill: 3,
            self.race: 3,
            self.copy_or_hard_link: 2,
            self.link_to_graph: 1,
            self.link_to_data: 1,
            self.back_up: 2,
            self.restore: 2,
            self.delete: 4,
            self.hold_open: 1,
        }
        [action] = self.random.choices(list(actions), list(actions.values()))
        action = action if self.readable() else self.save_new
        self.counts[action.__name__] += 1
        action()
        for path, weights in self.expected.items():
            assert read_without_onnx_io(path) == (None if path in self.orphans else weights), path
        for model, weights in self.open_models:
            assert read_model(model) == weights

    def readable(self):
        return sorted(self.expected.keys() - self.orphans)

    def pick_source(self):
        """A path that leads to a whole model, perhaps through a link, and its weights."""
        links = [folder / "latest.onnx" for folder in self.folders]
        paths = self.readable() + [link for link in links if link.resolve() in self.readable()]
        return (path := self.random.choice(paths)), self.expected[path.resolve()]

    def pick_target(self, source=None):
        if source and source.name in SAVED_NAMES and self.random.random() < 0.6:
            return source
        return self.random.choice(self.folders) / self.random.choice(SAVED_NAMES)

    def pick_layout(self, target):
        return self.random.choice([*LAYOUTS, {"external_data": f"{target.stem}.fixed"}])

    def new_weights(self):
        # A file of more than 1 MiB is held open, and a smaller one is read whole.
        sizes = [4200, 4200, 270_000 if self.random.random() < 0.1 else 300]
        return {f"w{index}": (next(self.numbers), size) for index, size in enumerate(sizes)}

    def note(self, path, weights):
        self.expected[path] = weights
        self.orphans.discard(path)

    def try_save(self, model, target, layout, **options):
        """Only a fixed name may be refused, and only because something else reads that file."""
        try:
            onnx_io.save(model, target, **layout, **options)
        except OnnxIOError as error:
            assert isinstance(layout.get("external_data"), str), error
            assert "reads its weights from it" in str(error), error
            self.counts["refused"] += 1
            return False
        return True

    def save_new(self):
        target, weights = self.pick_target(), self.new_weights()
        replaces_model = target.exists()
        if self.try_save(proto_of(weights), target, self.pick_layout(target)):
            self.note(target, weights)
            assert not list(target.parent.glob(f".{target.name}.*")), "a killed save's files remain"
            if replaces_model:
                used = {path.resolve() for path in self.data_in_use()}
                assert set(target.parent.glob(f"{target.name}.????????????*.data")) <= used

    def data_in_use(self):
        return {path.parent / name for path in self.expected for name in locations(path)}

    def save_loaded(self):
        source, weights = self.pick_source()
        target = self.pick_target(source)
        with onnx_io.load(source) as model:
            model.metadata["step"] = str(value := next(self.numbers))
            if self.random.random() < 0.5:
                model.initializers["w1"] = np.full(4200, value, np.float32)
                weights = weights | {"w1": (value, 4200)}
            if self.try_save(model, target, self.pick_layout(target)):
                self.note(target, weights)

    def save_proto_twice(self):
        source, weights = self.pick_source()
        proto = onnx_io.load(source).to_proto(weights=False)
        for _ in range(2):
            target, value = self.pick_target(source), next(self.numbers)
            if self.random.random() < 0.5:
                proto.graph.initializer[0].CopyFrom(
                    numpy_helper.from_array(np.full(4200, value, np.float32), "w0")
                )
                weights = weights | {"w0": (value, 4200)}
            if self.try_save(proto, target, self.pick_layout(target), base_dir=source.parent):
                self.note(target, weights)

    def start_save(self, target, weights, *, kill_at=None, jitter=0.0):
        """In a child process, save the weights, or with None tag the model that is there."""
        layout, pauses = self.pick_layout(target), random.Random(self.random.random())
        if child := os.fork():
            return child

        def interfere(step):
            if step == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            if jitter and pauses.random() < 0.3:
                time.sleep(pauses.random() * jitter)

        try:
            model = proto_of(weights) if weights else onnx_io.load(target)
            if not weights:
                model.metadata["tag"] = str(pauses.random())
            with before_each_step(interfere, SYSTEM_CALLS) as progress:
                os._exit(0 if self.try_save(model, target, layout, progress=progress) else 3)
        except BaseException:
            traceback.print_exc()
        return os._exit(1)

    def finish(self, target, saves):
        """The path holds the weights of one of the saves, or its old ones if none must have won."""
        allowed, replaced = [], False
        for child, weights in saves:
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, 3, -signal.SIGKILL)
            self.counts["killed"] += status == -signal.SIGKILL
            allowed += [weights or self.expected[target]] * (status != 3)
            replaced |= status == 0
        found = read_without_onnx_io(target) if target.exists() else None
        if found is None:
            assert not replaced and target not in self.readable()
        else:
            assert found in allowed or (not replaced and found == self.expected.get(target))
            self.note(target, found)

    def kill(self):
        target, weights = self.pick_target(), self.new_weights()
        child = self.start_save(target, weights, kill_at=self.random.randrange(45))
        self.finish(target, [(child, weights)])

    def race(self):
        target = self.pick_target()
        tags = target in self.readable() and self.random.random() < 0.5
        saves = []
        for weights in (self.new_weights(), None if tags else self.new_weights()):
            kill_at = self.random.randrange(250)
            saves.append((self.start_save(target, weights, kill_at=kill_at, jitter=0.002), weights))
        self.finish(target, saves)

    def put(self, path, content, weights):
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        self.note(path, weights)

    def copy_or_hard_link(self):
        source, weights = self.pick_source()
        copy = source.with_name(self.random.choice(COPY_NAMES))
        if copy != source.resolve():
            self.put(copy, source.read_bytes(), weights)
            if self.random.random() < 0.5:
                copy.unlink()
                os.link(source.resolve(), copy)
        self.remove_unused_links()

    def link_to_graph(self):
        source = self.random.choice(self.readable())
        (link := source.with_name("latest.onnx")).unlink(missing_ok=True)
        link.symlink_to(source.name)

    def link_to_data(self):
        source, weights = self.pick_source()
        proto, number = onnx.load_from_string(source.read_bytes()), next(self.numbers)
        links = {name: f"link{number}-{i}" for i, name in enumerate(sorted(locations(source)))}
        for name, link in links.items():
            source.with_name(link).symlink_to((source.parent / name).resolve().name)
        for tensor in proto.graph.initializer:
            for entry in tensor.external_data:
                entry.value = links[entry.value] if entry.key == "location" else entry.value
        self.put(source.with_name("linked.onnx"), proto.SerializeToString(), weights)
        self.remove_unused_links()

    def remove_unused_links(self):
        links = {link for folder in self.folders for link in folder.glob("link*-*")}
        for link in links - self.data_in_use():
            link.unlink()

    def back_up(self):
        source, weights = self.pick_source()
        # A fixed name holds the newest weights by design, so no older graph is safe with it.
        if source.name in SAVED_NAMES and not any(".fixed" in name for name in locations(source)):
            self.backups.append((source, source.read_bytes(), weights))

    def restore(self):
        if self.backups:
            path, content, weights = self.random.choice(self.backups)
            self.put(path, content, weights)
            if read_without_onnx_io(path) is None:
                self.orphans.add(path)
                self.counts["restored without its data"] += 1
                with contextlib.suppress(OnnxIOError):
                    raise AssertionError(read_model(onnx_io.load(path)))

    def delete(self):
        path = self.random.choice(sorted(self.expected))
        if path.name in SAVED_NAMES and self.random.random() < 0.7:
            return
        path.unlink()
        del self.expected[path]
        self.orphans.discard(path)
        # The next save there is a first save, and nothing in the folder tells of earlier graphs.
        for backup in [backup for backup in self.backups if backup[0] == path]:
            self.backups.remove(backup)
        self.remove_unused_links()

    def hold_open(self):
        source, weights = self.pick_source()
        self.open_models.append((onnx_io.load(source), weights))


if __name__ == "__main__":
    folder, seed, steps = sys.argv[1:]
    os.fsync = lambda descriptor: None  # a kill loses nothing that fsync would have saved
    simulation = Simulation(Path(folder).resolve(), int(seed))
    for number in range(int(steps)):
        try:
            simulation.step()
        except BaseException as error:
            error.add_note(f"at step {number} of seed {seed}")
            raise
    print(json.dumps(simulation.counts))
