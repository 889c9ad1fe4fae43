"""What steps are declared with, and the key of each one's artifact."""

from surefoot.graph.context import Context
from surefoot.graph.declaring import cached, cached_per_task, target
from surefoot.graph.node import Input, Node

__all__ = ["Context", "Input", "Node", "cached", "cached_per_task", "target"]
