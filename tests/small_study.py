"""A study of the text branch that runs in seconds, for the tests that change one over time."""

from harness import TINY_XLNET
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged, nested
from surefoot.store.store import Store

MODEL = "results/xlnet/model/manifest.json"
TRAIN = {
    "steps": 100,
    "save_steps": 20,
    "decay_method": "wsd",
    "decay_share": 0.2,
    "warmup_steps": 5,
}
CONFIG = {
    "xlnet": merged(TINY_XLNET, {"corpus": {"files": ["text/"]}, "train": TRAIN}),
    "resources": {"xlnet": {"threads": 1}},
}


def configure(study, **changes):
    """Each of `changes` is a dotted key under `xlnet`, with `__` for the dots."""
    config = CONFIG
    for key, value in changes.items():
        config = merged(config, nested(f"xlnet.{key.replace('__', '.')}", value))
    return study.configure(**config)


def model_of(study):
    (model := Artifact.open(study.results / "xlnet/model")).check_files()
    return model.manifest.checksums


def stored(study):
    """Each artifact with the moment when it was written, which a second making would change."""
    return {
        (each.folder, each.digest, (each.folder / "manifest.json").stat().st_mtime_ns)
        for each in Store(study.results).artifacts()
    }
