"""This machine's GPUs and processor, and this process's memory."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from itertools import takewhile
from pathlib import Path

INSTRUCTION_LIMITS = "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR"


@cache
def count_gpus() -> int:
    """Counts the machine's NVIDIA GPUs. WSL2 has no device files for them, but has the tool."""
    if Path("/dev/nvidiactl").exists():
        return len(list(Path("/dev").glob("nvidia[0-9]*")))
    if not (tool := shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")):
        return 0
    listed = subprocess.run([tool, "-L"], capture_output=True, text=True, check=False).stdout
    return len(re.findall(r"^GPU \d", listed, re.MULTILINE))


def visible_gpus() -> list[str]:
    """Returns the GPUs that CUDA_VISIBLE_DEVICES names, up to the first invalid entry."""
    named = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count_gpus()))))
    return list(takewhile(re.compile(r"\d+$|GPU-|MIG-").match, map(str.strip, named.split(","))))


def peak_memory() -> int:
    """Returns this process's peak memory in bytes. `ru_maxrss` would count its parent's too."""
    status = Path("/proc/self/status").read_bytes()
    return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024


def reset_peak_memory() -> None:
    """Lets `peak_memory` count from now on, where the kernel offers that."""
    if (switch := Path("/proc/self/clear_refs")).exists():
        switch.write_text("5", encoding="ascii")


def processor() -> str:
    """Names the processor. Virtual machines give many models one name, so the numbers follow."""
    stated = dict(re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in stated:  # On ARM, the kernel names no model.
        return os.uname().machine
    return (
        f"{stated['model name']} (family {stated.get('cpu family')}, model {stated.get('model')})"
    )


def instruction_set() -> str | None:
    """Names the instructions that PyTorch computes with, if this process uses it."""
    if not (torch := sys.modules.get("torch")):
        return None
    limits = (f"{name}={os.environ[name]}" for name in INSTRUCTION_LIMITS if name in os.environ)
    return " ".join([torch.backends.cpu.get_cpu_capability(), *limits])


def gpu_in_use() -> str | None:
    torch = sys.modules.get("torch")
    return torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def threads() -> int:
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdigit() else usable_cores()
