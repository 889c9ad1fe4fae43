"""From raw text and motion capture to a pretrained XLNet and a motion-language model."""

from pathlib import Path

__version__ = "0.1.0"

ROOT = Path(__file__).resolve().parents[2]
"""The folder that holds the Snakefile, `envs/` and `containers/`."""
