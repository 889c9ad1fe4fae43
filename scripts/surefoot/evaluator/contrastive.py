"""An evaluator whose text side starts from a pretrained sentence encoder's token states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import EvaluatorFacts
from surefoot.captions.annotations import Annotation
from surefoot.captions.text_encoder import TextEncoder
from surefoot.mocap.samples import UNIT, Statistics
from surefoot.mocap.skeleton import BY_WIDTH, Floats
from surefoot.runner.dropout import Dropout
from surefoot.runner.linear import Linear
from surefoot.runner.sequences import PackedSequences, pack_sequences
from surefoot.runner.trainable import device_of, on_device
from surefoot.runner.weights import WEIGHTS, load_weights, save_weights

TEXT_LAYERS, MOTION_LAYERS = 2, 3
ROWS_AT_ONCE = 128
LARGEST_INPUT = 8  # In standard deviations. One jerky frame must not decide an embedding.
STEP_EMPHASIS = 4  # A joint's step from frame to frame is that much smaller than its range.


class Tower(nn.Module):
    """Dilated convolutions over a sequence, pooled to a vector of length 1."""

    def __init__(self, inputs: int, width: int, layers: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.project, self.dropout = Linear(inputs, width), Dropout(dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.convolutions = nn.ModuleList(Linear(3 * width, width) for _ in range(layers))
        self.output = nn.Sequential(nn.LayerNorm(3 * width), Linear(3 * width, outputs))

    def forward(self, items: Tensor, packing: PackedSequences) -> Tensor:
        states = self.dropout(self.project(items))
        for layer, (norm, convolve) in enumerate(zip(self.norms, self.convolutions, strict=True)):
            seen = packing.with_neighbours(norm(states), 2**layer)
            states = states + self.dropout(functional.gelu(convolve(seen)))
        grid, present = packing.padded(states), packing.present[..., None]
        # The first wave falls from 1 to -1, so that the third part tells what comes first.
        ramped = packing.mean(states * packing.progress[:, :1])
        largest = grid.masked_fill(~present, -torch.inf).max(1).values
        pooled = torch.cat([grid.sum(1) / present.sum(1), largest, ramped], dim=-1)
        return functional.normalize(self.output(pooled).float(), dim=-1)


class TowerWidths(NamedTuple):
    features: int
    token: int
    hidden: int
    embedding: int


class Towers(nn.Module):
    def __init__(self, widths: TowerWidths, dropout: float = 0.0) -> None:
        super().__init__()
        self.widths, (features, token, hidden, embedding) = widths, widths
        self.unit_width = UNIT * 2 * BY_WIDTH[features].positions.stop
        self.texts = Tower(token, hidden, TEXT_LAYERS, embedding, dropout)
        self.motions = Tower(self.unit_width, hidden, MOTION_LAYERS, embedding, dropout)


@dataclass(frozen=True)
class ContrastiveEvaluator:
    encoders: Towers
    statistics: Statistics
    text_encoder: TextEncoder

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        towers = load_weights(
            Towers(TowerWidths(**artifact.facts_as(EvaluatorFacts)["widths"])), artifact
        )
        return cls(towers.eval(), Statistics.of(artifact), TextEncoder.of(artifact))

    def save(self, folder: Path) -> None:
        save_weights(self.encoders.state_dict(), folder / WEIGHTS)
        self.statistics.save(folder)
        self.text_encoder.save(folder)

    def units(self, clips: Sequence[Floats]) -> tuple[Tensor, PackedSequences]:
        """Packs frames in fours, with only the features that the joints are made of, and their
        steps.

        The other features repeat these. A model could get them right and its joints wrong.
        """
        end = BY_WIDTH[self.encoders.widths.features].positions.stop
        mean, std, units = self.statistics.mean[:end], self.statistics.std[:end], []
        for clip in clips:
            normal = (clip[: len(clip) // UNIT * UNIT, :end] - mean) / std
            steps = STEP_EMPHASIS * np.diff(normal, axis=0, prepend=normal[:1])
            units.append(np.hstack([normal, steps]).reshape(-1, self.encoders.unit_width))
        items, packing = pack_sequences(units, self.encoders.unit_width)
        return items.clamp_(-LARGEST_INPUT, LARGEST_INPUT), packing

    def _embed(self, tower: Tower, items: Tensor, packing: PackedSequences) -> Floats:
        embedded: Tensor = tower(*(on_device(part, device_of(tower)) for part in (items, packing)))
        return embedded.double().cpu().numpy()

    @torch.no_grad()
    def embed_texts(self, annotations: Sequence[Annotation]) -> Floats:
        captions, tower = [note.caption for note in annotations], self.encoders.texts
        states = self.text_encoder.states(captions, device_of(tower))
        width = self.text_encoder.width
        batches = (pack_sequences(each, width) for each in batched(states, ROWS_AT_ONCE))
        return np.concatenate([self._embed(tower, *batch) for batch in batches])

    @torch.no_grad()
    def embed_motions(self, clips: Sequence[Floats]) -> Floats:
        """Takes features as they are on disk, and normalises them itself."""
        batches = map(self.units, batched(clips, ROWS_AT_ONCE))
        return np.concatenate([self._embed(self.encoders.motions, *batch) for batch in batches])
