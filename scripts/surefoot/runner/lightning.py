"""What the runner takes from Lightning, loaded quickly and kept quiet."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from types import ModuleType

__all__ = [
    "DDPStrategy",
    "LightningEnvironment",
    "LightningModule",
    "ParallelStrategy",
    "SIGTERMException",
    "Trainer",
]


@contextmanager
def _without_torchmetrics() -> Iterator[None]:
    """It loads transformers, SciPy and matplotlib, which is half of a trainer's start.

    Lightning wants two classes of it, to recognise what is given to `log`. We never call that.
    """
    stand_in = ModuleType("torchmetrics")
    vars(stand_in).update(
        {name: type(name, (), {}) for name in ("Metric", "MetricCollection")},
        __version__=version("torchmetrics"),
    )
    in_use = sys.modules.setdefault("torchmetrics", stand_in)
    yield
    if in_use is stand_in:
        del sys.modules["torchmetrics"]


with _without_torchmetrics():
    from lightning_fabric.plugins.environments.lightning import LightningEnvironment
    from lightning_fabric.utilities.warnings import PossibleUserWarning
    from pytorch_lightning import LightningModule, Trainer
    from pytorch_lightning.strategies import DDPStrategy, ParallelStrategy
    from pytorch_lightning.utilities.exceptions import SIGTERMException

logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
# Lightning's tips on loader workers and eval mode do not apply to this loop.
warnings.filterwarnings("ignore", category=PossibleUserWarning)
warnings.filterwarnings("ignore", category=FutureWarning, module="pytorch_lightning")
