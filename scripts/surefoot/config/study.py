"""The whole config."""

from typing import Annotated, Literal

from pydantic import Field

from surefoot.config.base import Location, Positive, Section, Seed, Size
from surefoot.config.motion import MotionSettings
from surefoot.config.xlnet import XlnetSettings


class Hardware(Section):
    """Where a branch trains. Changing these redoes nothing."""

    devices: Size = 1
    """GPUs, or CPU processes where there is no GPU."""
    nodes: Annotated[Size, Field(le=1)] = 1
    """Machines. Training on several is not available yet."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if this machine has any."""
    threads: Size | None = None
    """CPU threads of a trainer, over all devices. By default the branch's share of `--cores`."""
    memory_gb: Positive | None = None
    """What one device may use; larger batches are sliced. By default all that it has."""
    shards: Size | None = None
    """Parallel jobs that prepare the data. By default by the data's size."""


class Resources(Section):
    xlnet: Hardware = Hardware()
    motion: Hardware = Hardware()


class Study(Section):
    results: Location = "results"
    """The folder for all outputs. Relative paths start at the working directory."""
    seed: Seed = 0
    """Of training. Splits, records and the evaluator have seeds of their own."""
    containers: bool = True
    """`false` runs the same locked environments unboxed, where Apptainer cannot run."""
    xlnet: XlnetSettings | None = None
    """The text branch. Left out, it does not run."""
    motion: MotionSettings | None = None
    """The motion branch. Left out, it does not run."""
    resources: Resources = Resources()
