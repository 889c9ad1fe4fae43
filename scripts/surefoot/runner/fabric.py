"""Lightning Fabric, imported without TorchMetrics.

Fabric imports TorchMetrics to read its version, and that imports transformers and matplotlib.
Every trainer would start seconds later.
"""

from surefoot.internals import hidden_module

__all__ = ["DDPStrategy", "Fabric", "LightningEnvironment", "SingleDeviceStrategy"]

with hidden_module("torchmetrics"):
    from lightning_fabric import Fabric
    from lightning_fabric.plugins.environments.lightning import LightningEnvironment
    from lightning_fabric.strategies.ddp import DDPStrategy
    from lightning_fabric.strategies.single_device import SingleDeviceStrategy
