"""`./run bench [NAME...]`."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Literal

import cyclopts

from benchmarks import bf16, records, workflow, xlnet_step
from surefoot import ROOT

Name = Literal["xlnet", "reading", "bf16", "records", "mocap", "demo"]


def main(
    *names: Name,
    precision: Literal["fp32", "bf16"] = "fp32",
    batch: int = 2,
    dropout: float = 0.0,
    steps: int = 3,
) -> None:
    """Times surefoot and its peers in turns. All of them take about 25 minutes on 2 cores.

    They read `data/text` and `data/mocap` of the folder that SUREFOOT_SHARED names.

    Parameters
    ----------
    names
        By default all.
    precision
        Of `xlnet`, on both sides; so are the next three.
    steps
        How many are timed.
    """
    data = Path(os.environ.get("SUREFOOT_SHARED") or ROOT.parent / "shared").resolve() / "data"
    if not data.is_dir():
        raise SystemExit(f"error: {data} does not exist. Set SUREFOOT_SHARED.")
    benchmarks = {
        "xlnet": partial(
            xlnet_step.run, data, precision=precision, batch=batch, dropout=dropout, steps=steps
        ),
        "reading": partial(xlnet_step.small, data),
        "bf16": partial(bf16.run, data),
        "records": partial(records.run, data),
        "mocap": partial(workflow.mocap_import, data),
        "demo": workflow.demo,
    }
    for name in names or benchmarks:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    cyclopts.run(main)
