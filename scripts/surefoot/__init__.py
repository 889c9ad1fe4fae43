"""From raw text and motion capture to a pretrained XLNet and a motion-language model."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot.errors import UserError as UserError

if TYPE_CHECKING:
    from surefoot.use.trained_model import TrainedModel as TrainedModel
    from surefoot.use.trained_model import load_motion_model as load_motion_model

__version__ = "0.2.0"

ROOT = Path(__file__).resolve().parents[2]
"""The folder that holds the Snakefile, `envs/` and `containers/`."""

OWN_COPY = ".surefoot"
"""The name of the workflow's folder in a study that `surefoot init` has made."""
INCLUDE = f'include: "{OWN_COPY}/Snakefile"'
"""The line by which such a study's own Snakefile takes that workflow in."""
USUAL_CONFIG = (ROOT.parent if ROOT.name == OWN_COPY else ROOT / "config") / "config.yaml"


def __getattr__(name: str) -> object:
    """Imports the models on first use. They need PyTorch, which the command line does without."""
    if name not in ("TrainedModel", "load_motion_model"):
        raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
    advice = f"surefoot.{name} needs Python 3.12 or newer, and: pip install 'surefoot[models]'"
    if sys.version_info < (3, 12):  # noqa: UP036
        raise ImportError(advice)
    try:
        return getattr(importlib.import_module("surefoot.use.trained_model"), name)
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}. {advice}") from error
