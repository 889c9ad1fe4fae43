"""`./run bench [NAME...]`."""

import os
import pkgutil
import tempfile
from pathlib import Path
from typing import Literal, get_args

import cyclopts

from surefoot import ROOT

Name = Literal[
    "xlnet", "encoder", "reading", "bf16", "records", "predict", "mocap", "plans", "demo"
]
WithAModel = Literal["sentences", "directing", "engine", "motions", "checkout"]
WITH_A_MODEL = set(get_args(WithAModel))
ALL = "study", "motions", "xlnet", "encoder", "records", "predict"
"""The features at two sizes, and then each that has a peer."""


def main(
    *names: Name | WithAModel | Literal["all", "study", "memory", "time-to-loss"],
    precision: Literal["fp32", "bf16"] | None = None,
    batch: int | None = None,
    dropout: float = 0.0,
    steps: int | None = None,
    model: Path | None = None,
    beside: Path | None = None,
    branch: Literal["xlnet", "encoder", "motion"] | None = None,
    corpus: Literal["novels", "bench"] = "novels",
    size: Literal["small", "tiny"] = "small",
) -> None:
    """Times surefoot and its peers in turns.

    `xlnet` and `reading` make their own data, and use a GPU if PyTorch finds one. Most others
    read `data` in the folder that SUREFOOT_SHARED names.

    Parameters
    ----------
    names
        By default all but `study`, those that need a model, `time-to-loss`, which takes an hour,
        and `memory`, which needs 30 GB of temporary files. `all` is `study`, `motions`, and those
        with a peer.
    precision
        The precision of `xlnet`, on both sides. By default what `auto` takes on this device.
    batch
        The rows of its batch. By default 32 on a GPU, and 2 on a CPU.
    dropout
        Its dropout.
    steps
        How many of its steps are timed. By default 20 on a GPU, and 3 on a CPU.
    model
        A trained motion model's folder. `sentences`, `directing`, `engine`, `motions` and
        `checkout` need it.
    beside
        The other checkout of surefoot, which `checkout` needs.
    branch
        The one branch that `study` is to time. By default all three.
    corpus
        The text of `time-to-loss`. The recipe was tuned on `novels`.
    size
        Its model: the preset's, or 2 layers of width 128.
    """
    data = Path(os.environ.get("SUREFOOT_SHARED") or ROOT.parent / "shared").resolve() / "data"
    of_data = {"encoder", "bf16", "records", "predict", "mocap", "study", "memory", "time-to-loss"}
    of_data |= WITH_A_MODEL
    chosen = [
        each for name in names or get_args(Name) for each in (ALL if name == "all" else [name])
    ]
    if of_data & set(chosen) and not data.is_dir():
        raise SystemExit(f"error: {data} does not exist. Set SUREFOOT_SHARED.")
    if (needing := WITH_A_MODEL & set(chosen)) and not model:
        raise SystemExit(f"error: `{min(needing)}` needs --model, such as results/motion/model.")
    if "checkout" in chosen and not beside:
        raise SystemExit("error: `checkout` needs --beside, the folder of another checkout.")
    step = {"precision": precision, "batch": batch, "dropout": dropout, "steps": steps}
    # Each is imported only to be run, as a rented GPU machine lacks what most of them need.
    benchmarks = {
        "xlnet": ("xlnet_step:run", step),
        "mocap": ("workflow:mocap_import", {}),
        "plans": ("workflow:plans", {}),
        "demo": ("workflow:demo", {}),
        "time-to-loss": ("time_to_loss:run", {"corpus": corpus, "size": size}),
        "study": ("features:run_studies", {"branch": branch}),
        "motions": ("features:run_motions", {}),
        "checkout": ("checkout:run", {"beside": beside and beside.absolute()}),
    }
    for name in chosen:
        print(name, flush=True)
        function, options = benchmarks.get(name, (f"{name}:run", {}))
        if model and name in WITH_A_MODEL:
            options = options | {"model": model.absolute()}
        with tempfile.TemporaryDirectory() as folder:
            places = ([data] if name in of_data else []) + [Path(folder)]
            pkgutil.resolve_name(f"benchmarks.{function}")(*places, **options)


if __name__ == "__main__":
    cyclopts.run(main)
