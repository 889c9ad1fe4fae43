"""The rows of the score table, for one replication."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.evaluator.caption_metrics import References, overlap_scores, references_of
from surefoot.evaluator.metrics import joint_error
from surefoot.evaluator.protocol import Replication
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.vae.codec import Codec

Scores = dict[str, float]


@dataclass(frozen=True)
class Scoring:
    codec: Codec
    models: Mapping[str, MotionModel]
    with_multimodality: Sequence[str]
    bertscore: Callable[[Sequence[str], Sequence[References]], float] | None
    seed: int

    def rows(self, draw: Replication) -> dict[str, Scores]:
        rebuilt = self.codec.reconstruct(draw.clips, self._rng(draw))
        error = joint_error(draw.clips, rebuilt, draw.data.skeleton)
        rows = draw.real_and_shuffled() | draw.decoys()
        rows["vae"] = draw.score(rebuilt) | {"mpjpe_mm": error}
        return rows | {name: self._of_model(name, draw) for name in self.models}

    def _rng(self, draw: Replication) -> np.random.Generator:
        """All stages get the same noise, so that it does not blur their differences."""
        return np.random.default_rng([self.seed, draw.number, 1])

    def _of_model(self, name: str, draw: Replication) -> Scores:
        model = self.models[name]
        generate = partial(model.generate, rng=self._rng(draw))
        scores = draw.score(generate(draw.captions, draw.lengths))
        if name in self.with_multimodality:
            scores["multimodality"] = draw.multimodality(generate)
        if "caption" in model.usage.prompts:
            said, wanted = model.caption(draw.clips), list(map(references_of, draw.samples))
            of_captions = draw.score_captions(said) | overlap_scores(said, wanted)
            if self.bertscore:
                of_captions["bertscore"] = self.bertscore(said, wanted)
            scores |= {f"caption_{metric}": value for metric, value in of_captions.items()}
        return scores
