"""Opens an evaluator of either architecture."""

from dataclasses import replace

from surefoot.artifacts.manifest import Artifact
from surefoot.config.inputs.artifacts import text_encoder_in
from surefoot.evaluator.contrastive import ContrastiveEvaluator
from surefoot.evaluator.embedding import Evaluator

type AnyEvaluator = Evaluator | ContrastiveEvaluator


def open_evaluator(artifact: Artifact, captions: Artifact | None = None) -> AnyEvaluator:
    """Opens an evaluator.

    `captions` has the token states that spare a contrastive evaluator its text encoder.
    """
    if not text_encoder_in(artifact.folder):
        return Evaluator.of(artifact)
    evaluator = ContrastiveEvaluator.of(artifact)
    if captions:
        return replace(evaluator, text_encoder=evaluator.text_encoder.knowing(captions))
    return evaluator
