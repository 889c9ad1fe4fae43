"""The evaluator's two trainings: an autoencoder of short movements, then matching with texts."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surefoot.artifacts import Artifact
from surefoot.config.sections.motion import MatchingTraining
from surefoot.evaluator.embedding import Evaluator, motion_batch
from surefoot.evaluator.networks import MovementDecoder
from surefoot.evaluator.words import WordVectors
from surefoot.mocap.features import frozen, played_backwards
from surefoot.mocap.samples import UNIT, MotionData, Sample
from surefoot.runner.trainable import Trainable, device_of, epoch_rows, on_device

WINDOW = 24
REGULARISATION = 0.001
MARGIN, DECOY_MARGIN = 10, 3
DECOYS = 8  # of each kind, in a batch


def autoencoder_losses(frames: Tensor, latents: Tensor, rebuilt: Tensor) -> list[Tensor]:
    """Returns the losses for reconstruction, sparsity and smoothness."""
    return [error.abs().mean() for error in (rebuilt - frames, latents, latents.diff(dim=1))]


def matching_losses(texts: Tensor, motions: Tensor, shift: int) -> tuple[Tensor, Tensor]:
    """Pulls each pair together, and pushes each text from the motion `shift` rows on."""
    others = functional.pairwise_distance(texts, motions.roll(-shift, 0))
    near = functional.pairwise_distance(texts, motions).square().mean()
    return near, (MARGIN - others).relu().square().mean()


def decoy_loss(texts: Tensor, motions: Tensor, decoys: Tensor) -> Tensor:
    """Keeps each text further from its decoys than from its motion.

    `decoys` are the first few motions frozen, and then the same reversed.
    """
    few = len(decoys) // 2
    real = functional.pairwise_distance(texts[:few], motions[:few])
    fake = functional.pairwise_distance(texts[:few], decoys.unflatten(0, (2, few)))
    return (DECOY_MARGIN + real - fake).relu().square().mean(1).sum()


class Movements(Trainable[Tensor]):
    divisible = False

    def __init__(self, evaluator: Evaluator, data: MotionData, batch_size: int, seed: int) -> None:
        # An epoch has every window of every training clip.
        super().__init__(batch_size, sum(max(1, s.length - WINDOW + 1) for s in data.all["train"]))
        self.encoder = evaluator.encoders.movement_encoder
        self.decoder = MovementDecoder(*evaluator.encoders.widths[:3])
        self.data, self.statistics, self.seed = data, evaluator.statistics, seed
        longest = min(max(sample.length for sample in data.splits[s]) for s in ("train", "val"))
        self.window = min(WINDOW, longest // UNIT * UNIT)
        self.spans = {split: self._spans(data.splits[split]) for split in ("train", "val")}

    def load_result(self, artifact: Artifact) -> bool:
        self.encoder.load_state_dict(Evaluator.of(artifact).encoders.movement_encoder.state_dict())
        return True

    def _spans(self, samples: list[Sample]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the running count of windows, and each sample's last start plus one."""
        counts = np.array([max(0, sample.length - self.window + 1) for sample in samples])
        return counts.cumsum(), counts + [sample.start for sample in samples]

    def _drawn(self, split: str, count: int, step: int) -> np.ndarray:
        """Draws the first frames of windows, of which each is equally likely."""
        totals, stops = self.spans[split]
        numbers = np.random.default_rng([self.seed, step]).choice(totals[-1], count)
        rows = np.searchsorted(totals, numbers, "right")
        return np.asarray(stops[rows] - totals[rows] + numbers)

    def samples_of(self, step: int) -> list[str]:
        starts, samples = self._drawn("train", self.batch_size, step), self.data.splits["train"]
        return [
            s.id for s in samples if ((s.start <= starts) & (starts < s.start + s.length)).any()
        ]

    def _windows(self, split: str, count: int, step: int) -> Tensor:
        starts = self._drawn(split, count, step)
        frames = np.stack([self.data.frames[start : start + self.window] for start in starts])
        return torch.from_numpy(self.statistics.normalise(frames))

    def batch(self, step: int, rows: range) -> Tensor:
        return self._windows("train", len(rows), step)

    def loss(self, batch: Tensor) -> Tensor:
        latents = self.encoder(batch)
        error, *penalties = autoencoder_losses(batch, latents, self.decoder(latents))
        return error + REGULARISATION * sum(penalties)

    def validate(self) -> dict[str, float]:
        return {"val_loss": float(self.loss(self._windows("val", 256, 0).to(device_of(self))))}


class Pairs(NamedTuple):
    words: Tensor
    classes: Tensor
    text_lengths: list[int]
    frames: Tensor
    frame_counts: list[int]
    """The lengths of the clips, and then of the decoys of the first few."""
    shift: int


class OnSamples[Batch](Trainable[Batch]):
    """Trains on batches of captioned samples, whose loss sets each against all the others."""

    divisible = False

    def __init__(self, data: MotionData, batch_size: int, seed: int) -> None:
        super().__init__(batch_size, len(data.all["train"]))
        self.data, self.seed, self.validation_share = data, seed, data.share_used("val")

    @abstractmethod
    def batch_of(self, samples: list[Sample], rng: np.random.Generator) -> Batch: ...

    def _chosen(self, step: int) -> list[Sample]:
        samples = self.data.splits["train"]
        return [samples[row] for row in epoch_rows(len(samples), self.batch_size, self.seed, step)]

    def batch(self, step: int, rows: range) -> Batch:
        return self.batch_of(self._chosen(step), np.random.default_rng([self.seed, step]))

    def samples_of(self, step: int) -> list[str]:
        return [sample.id for sample in self._chosen(step)]

    def largest_batch(self, rows: range) -> Batch:
        longest = max(self.data.splits["train"], key=lambda sample: sample.length)
        return self.batch_of([longest] * len(rows), np.random.default_rng(0))


class Matching(OnSamples[Pairs]):
    keep_lowest = "val_loss"

    def __init__(
        self,
        evaluator: Evaluator,
        data: MotionData,
        settings: MatchingTraining,
        seed: int,
        *,
        learn_words: bool,
    ) -> None:
        super().__init__(data, settings.batch_size, seed)
        self.evaluator, self.encoders = evaluator, evaluator.encoders
        self.decoy_weight = settings.decoy_weight
        self.vectors = nn.Parameter(torch.tensor(evaluator.words.vectors), learn_words)
        self.encoders.movement_encoder.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> "Matching":
        super().train(mode)
        self.encoders.movement_encoder.eval()
        return self

    def result(self) -> Evaluator:
        words = WordVectors(self.vectors.detach().cpu().numpy(), self.evaluator.words.row_of)
        return Evaluator(self.encoders.eval(), self.evaluator.statistics, words)

    def batch_of(self, samples: list[Sample], rng: np.random.Generator) -> Pairs:
        annotations, windows = self.data.draw(samples, rng)
        clips = list(windows)
        texts = self.evaluator.words.encode([note.tokens for note in annotations])
        if self.decoy_weight:
            few = clips[:DECOYS]
            clips += [
                *map(frozen, few),
                *(played_backwards(clip, self.data.skeleton) for clip in few),
            ]
        frames, counts = motion_batch(clips, self.evaluator.statistics)
        return Pairs(
            torch.from_numpy(texts.rows),
            torch.from_numpy(texts.classes),
            texts.lengths.tolist(),
            torch.from_numpy(frames),
            counts,
            shift=int(rng.integers(1, len(samples))),  # Never 0, which would push true pairs apart.
        )

    def _embed(self, pairs: Pairs) -> tuple[Tensor, Tensor, Tensor | float]:
        """Returns the embeddings of texts and of motions, and the loss of the decoys."""
        texts = self.encoders.texts(self.vectors[pairs.words], pairs.classes, pairs.text_lengths)
        embedded = self.encoders.motions(pairs.frames, pairs.frame_counts)
        motions, decoys = embedded[: len(texts)], embedded[len(texts) :]
        if not self.decoy_weight:
            return texts, motions, 0.0
        return texts, motions, self.decoy_weight * decoy_loss(texts, motions, decoys)

    def loss(self, batch: Pairs) -> Tensor:
        texts, motions, of_decoys = self._embed(batch)
        near, far = matching_losses(texts, motions, batch.shift)
        return near + far + of_decoys

    def clipped_together(self) -> list[list[nn.Parameter]]:
        text = [self.vectors, *self.encoders.text_encoder.parameters()]
        return [text, list(self.encoders.motion_encoder.parameters())]

    def validate(self) -> dict[str, float]:
        """Averages the loss over every shift of each batch, as it chooses the kept weights."""
        rng, samples = np.random.default_rng(0), self.data.splits["val"]
        losses = []
        for rows in np.array_split(rng.permutation(len(samples)), max(1, len(samples) // 32)):
            pairs = on_device(self.batch_of([samples[row] for row in rows], rng), device_of(self))
            texts, motions, of_decoys = self._embed(pairs)
            losses += [
                near + far + of_decoys
                for near, far in (matching_losses(texts, motions, s) for s in range(1, len(rows)))
            ]
        return {"val_loss": float(np.mean(torch.stack(losses).tolist()))}
