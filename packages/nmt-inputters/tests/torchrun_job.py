"""A data-parallel job that checkpoints what it has seen. With --hang it waits to be killed."""

import json
import os
import sys
import time
from pathlib import Path

from torch import distributed

from nmt_inputters import Corpus, Loader, load_vocabs
from nmt_inputters.torch import DeviceIterator

folder = Path(sys.argv[1])
checkpoint = folder / "checkpoint.json"
distributed.init_process_group("gloo")
rank, world_size = distributed.get_rank(), distributed.get_world_size()
corpus, vocabs = (
    Corpus(folder / "train.en", folder / "train.de"),
    load_vocabs(folder / "vocabs.json"),
)
loader = Loader(corpus, vocabs, max_tokens=150, window=300, rank=rank, world_size=world_size)
batches, steps = DeviceIterator(loader, "cpu"), []
if checkpoint.exists():
    saved = json.loads(checkpoint.read_text())
    batches.load_state_dict(saved["state"])
    steps = saved["steps"]


def save():
    if rank == world_size - 1:
        checkpoint.write_text(json.dumps({"state": batches.state_dict(), "steps": steps}))


for batch in batches:
    steps.append([None] * world_size)
    # A collective in every step: ranks with unequal numbers of steps would fail here.
    distributed.all_gather_object(steps[-1], batch.indices.tolist())
    if len(steps) % 5 == 0:
        save()
    if "--hang" in sys.argv and len(steps) == 13:
        (folder / f"hanging-{os.getpid()}").touch()
        time.sleep(300)
save()
distributed.barrier()
distributed.destroy_process_group()
