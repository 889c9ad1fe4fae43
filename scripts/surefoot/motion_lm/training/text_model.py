"""Training the text model, as the runner trains it."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from surefoot.config.sections.motion import TextModelSettings
from surefoot.mocap.samples import MotionData, Sample
from surefoot.motion_lm.network.backbone import TextModel
from surefoot.motion_lm.network.packing import Packed, count_targets, pack
from surefoot.motion_lm.prompts.phrasings import OBJECTIVES, draw_wording, without_motion
from surefoot.motion_lm.prompts.vocabulary import Vocabulary
from surefoot.runner.trainable import Trainable, device_of, epoch_rows, on_device


class Lines(NamedTuple):
    packed: Packed
    targets_in_whole_batch: int


class NextToken(Trainable[Lines]):
    """Next-token prediction on all tasks' wording, with training captions and without motions."""

    def __init__(
        self,
        model: TextModel,
        vocabulary: Vocabulary,
        data: MotionData,
        settings: TextModelSettings,
        seed: int,
    ) -> None:
        super().__init__(settings.batch_size, len(data.all["train"]))
        self.rewording = settings.rewording
        self.model, self.vocabulary, self.data, self.seed = model, vocabulary, data, seed
        samples, reworded = data.splits["train"], bool(self.rewording)
        self.most_tokens = vocabulary.most_tokens(OBJECTIVES, samples, reworded=reworded)

    def _lines(self, samples: list[Sample], rows: range, rng: np.random.Generator) -> Lines:
        sequences, size = [], self.vocabulary.size
        for sample in samples:
            *wording, slots = draw_wording(
                list(OBJECTIVES), sample, sample.length, self.data.skeleton.fps, rng, self.rewording
            )
            prompt, answer = map(without_motion, wording)
            sequences.append(self.vocabulary.exchange(prompt, answer, slots).ids)
        return Lines(pack(sequences[rows.start : rows.stop], size), count_targets(sequences, size))

    def _chosen(self, step: int) -> list[Sample]:
        samples = self.data.splits["train"]
        return [samples[row] for row in epoch_rows(len(samples), self.batch_size, self.seed, step)]

    def batch(self, step: int, rows: range) -> Lines:
        return self._lines(self._chosen(step), rows, np.random.default_rng([self.seed, step]))

    def samples_of(self, step: int) -> list[str]:
        return [sample.id for sample in self._chosen(step)]

    def largest_batch(self, rows: range) -> Lines:
        packed = pack([[0] * self.most_tokens] * len(rows), self.vocabulary.size)
        return Lines(packed, len(packed.targets))

    def loss(self, batch: Lines) -> Tensor:
        total: Tensor = self.model(batch.packed)
        return total / batch.targets_in_whole_batch

    def validate(self) -> dict[str, float]:
        samples = self.data.splits["val"][: 2 * self.batch_size]
        lines = self._lines(samples, range(len(samples)), np.random.default_rng(0))
        return {"val_loss": float(self.loss(on_device(lines, device_of(self))))}
