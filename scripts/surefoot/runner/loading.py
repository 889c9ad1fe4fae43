"""Batches for a range of steps, prepared ahead by worker processes while a GPU computes."""

import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from surefoot.errors import UserError
from surefoot.runner.trainable import Trainable

MOST_WORKERS = 8


class _Steps(Dataset[list[Any] | Exception]):
    def __init__(self, trainable: Trainable[Any]) -> None:
        self.trainable = trainable

    def __getitem__(self, step: int) -> list[Any] | Exception:
        try:
            return [self.trainable.batch(step, rows) for rows in self.trainable.micro_batches()]
        except (UserError, OSError) as error:
            return error  # Raised here, its message would be buried in a worker's traceback.


def _obey_only_the_trainers_sigterm(worker: int) -> None:
    """SLURM signals every process of a job. A worker's death would fail the trainer as it saves."""

    def wait() -> None:
        while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=wait, daemon=True).start()


def workers_for(device: torch.device) -> int:
    """Returns the number of loader processes.

    One core drives a GPU, and the others load. On a CPU, the model needs them all.
    """
    if device == torch.device("cpu"):
        return 0
    return max(1, min(MOST_WORKERS, torch.get_num_threads() - 1))


def batches(trainable: Trainable[Any], steps: range, device: torch.device) -> Iterator[list[Any]]:
    """Yields each step's micro-batches. They depend on the step alone, whichever worker loads."""
    workers = workers_for(device)
    loader = DataLoader(
        _Steps(trainable),
        sampler=steps,
        batch_size=None,
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        worker_init_fn=_obey_only_the_trainers_sigterm,
        pin_memory=device.type == "cuda",
    )
    for loaded in loader:
        if isinstance(loaded, Exception):
            raise loaded
        yield loaded
