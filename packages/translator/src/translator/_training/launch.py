"""Training in one process, or in several under torch's launcher, which then runs this module."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import torch
from torch import distributed

from translator._errors import TranslatorError
from translator._runtime.translator import usable_cores
from translator._training.trainer import Job, Trainer

JOB, ERROR = "job.json", "error.txt"


def train(job: Job, processes: int) -> None:
    if processes == 1:
        Trainer(job).run()
        return
    if torch.cuda.is_available() and processes > torch.cuda.device_count():
        raise TranslatorError(f"{processes} processes need as many GPUs, one for each")
    # The processes meet through files, and talk on the loopback interface alone.
    folder = job.checkpoints / "launch"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / JOB).write_text(job.model_dump_json(), encoding="utf-8")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    variables = {
        "OMP_NUM_THREADS": str(max(1, usable_cores() // processes)),
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nnodes=1"),
        *(f"--nproc-per-node={processes}", f"--log-dir={folder / 'logs'}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"),
        *(f"--rdzv-endpoint={folder / 'launcher'}", "--module", __name__, str(folder)),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables | os.environ) as launcher:
        status = launcher.wait()
    if (folder / ERROR).exists():
        raise TranslatorError((folder / ERROR).read_text(encoding="utf-8"))
    if status:
        raise TranslatorError(f"a training process failed, and the launcher ended with {status}")


def end_with_the_caller() -> None:
    """The launcher gives each process a session of its own, which a kill would not reach.

    Standard input is a pipe that only the caller holds open.
    """
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def work(folder: Path) -> None:
    threading.Thread(target=end_with_the_caller, daemon=True).start()
    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if torch.cuda.is_available():
        torch.cuda.set_device(rank)
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(
        backend, f"file://{folder.absolute() / 'group'}", rank=rank, world_size=world_size
    )
    try:
        Trainer(Job.model_validate_json((folder / JOB).read_bytes()), rank, world_size).run()
    except TranslatorError as error:
        # Every rank meets it at the same step, so all end here, and without a traceback.
        if rank == 0:
            (folder / ERROR).write_text(str(error), encoding="utf-8")
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    work(Path(sys.argv[1]))
