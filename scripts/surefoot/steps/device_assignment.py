"""Assigns a step's process its rank and its GPUs, and locks its output, before it starts."""

import logging
import os
import re
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.disk import try_lock, wait_for_lock
from surefoot.errors import UserError
from surefoot.hardware import visible_gpus

log = logging.getLogger(__name__)
FIRST_PORT, PORTS = 20_000, 10_000  # below those that Linux hands out
COMPILER_CACHES = "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"
CACHES_TO_MOVE = "SUREFOOT_CACHES_TO_MOVE"
"""The variable that lists those of the compilers' caches which the user has not placed."""


def _interface_to(host: str) -> str | None:
    """Returns the network interface by which this node reaches another."""
    import psutil  # Only the images that train have it.

    family, kind, _, _, address = socket.getaddrinfo(host, FIRST_PORT, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)  # This sends nothing, and only chooses a route.
        own = probe.getsockname()[0]
    interfaces = psutil.net_if_addrs().items()
    return next((name for name, found in interfaces if own in {a.address for a in found}), None)


def join_other_nodes() -> None:
    """`srun` has started this command once on each node, from the first of them."""
    os.environ.update(
        NODE_RANK=os.environ["SLURM_NODEID"],
        MASTER_ADDR=os.environ["SLURM_LAUNCH_NODE_IPADDR"],
        MASTER_PORT=str(FIRST_PORT + int(os.environ["SLURM_JOB_ID"]) % PORTS),
    )
    # gloo would announce the address of this node's name, which is often a loopback address.
    if "GLOO_SOCKET_IFNAME" not in os.environ:
        peer = os.environ["MASTER_ADDR"]
        if ip_address(peer).is_loopback:  # This is the first node, so the last one is another.
            nodes = re.sub(r"\[(?:[^]]*[,-])?(\d+)]", r"\1", os.environ["SLURM_STEP_NODELIST"])
            peer = nodes.rpartition(",")[2]
        if interface := _interface_to(peer):
            os.environ["GLOO_SOCKET_IFNAME"] = interface


@contextmanager
def own_gpus(count: int, locks: Path) -> Iterator[None]:
    """Waits for GPUs that no other job of this user holds, and hides all others from PyTorch."""
    visible = visible_gpus()
    if len(visible) < count:
        raise UserError(
            f"{count} GPU(s) were asked for, and this job sees {len(visible)}. Check the driver "
            "and CUDA_VISIBLE_DEVICES, or change `devices` or `accelerator` under `resources`."
        )
    # SLURM numbers each allocation's GPUs from 0.
    folder = locks / f"{os.uname().nodename}-{os.environ.get('SLURM_JOB_ID', 'all')}"
    with ExitStack() as held:
        # One job collects at a time, or two could each wait for what the other holds.
        with wait_for_lock(folder / "queue"):
            taken: list[str] = []
            told = False
            while True:
                for gpu in visible:
                    if len(taken) < count and gpu not in taken and (lock := try_lock(folder / gpu)):
                        held.enter_context(lock)
                        taken.append(gpu)
                if len(taken) == count:
                    break
                if not told:
                    log.info("waiting for %d GPU(s) that other jobs hold", count - len(taken))
                told = True
                time.sleep(1)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(taken)
        yield


@contextmanager
def own_compiler_caches() -> Iterator[None]:
    """Gives this rank caches on its node's own disk. Ranks that share one over NFS crash."""
    with tempfile.TemporaryDirectory(prefix="surefoot-compiler-") as folder:
        for name in os.environ.get(CACHES_TO_MOVE, "").split():
            os.environ[name] = f"{folder}/{name}"
        yield


@contextmanager
def only_writer(job: Job) -> Iterator[None]:
    """A killed workflow leaves its jobs running. A trainer among them saves, and makes way."""
    path = job.out.with_name(f".{job.out.name}.lock")
    if not (lock := try_lock(path)):
        log.info("waiting for an earlier job, which still writes %s", job.out)
        job.successor_mark.touch()
        lock = wait_for_lock(path)
    with lock:
        job.successor_mark.unlink(missing_ok=True)
        yield
