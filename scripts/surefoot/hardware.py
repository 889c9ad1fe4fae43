"""This machine's GPUs and processor, and this process's memory."""

import os
import re
import shutil
import subprocess
from functools import cache
from itertools import takewhile
from pathlib import Path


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
    named = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else os.uname().machine  # On ARM, the kernel names no model.
