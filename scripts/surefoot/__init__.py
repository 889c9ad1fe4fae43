"""From raw text and motion capture to a pretrained XLNet and a motion-language model."""

from pathlib import Path

__version__ = "0.1.0"

ROOT = Path(__file__).resolve().parents[2]
"""The folder that holds the Snakefile, `envs/` and `containers/`."""

OWN_COPY = ".surefoot"
"""What that folder is called in a study that `surefoot init` has made."""
USUAL_CONFIG = (ROOT.parent if ROOT.name == OWN_COPY else ROOT / "config") / "config.yaml"
