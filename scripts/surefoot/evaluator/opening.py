"""Opens an evaluator of either architecture."""

from dataclasses import replace

from surefoot.artifacts import Artifact
from surefoot.config.inputs.artifacts import evaluator_architecture
from surefoot.evaluator.contrastive import ContrastiveEvaluator
from surefoot.evaluator.embedding import Evaluator

type AnyEvaluator = Evaluator | ContrastiveEvaluator


def open_evaluator(artifact: Artifact, captions: Artifact | None = None) -> AnyEvaluator:
    """`captions` has the token states that spare a contrastive evaluator its text encoder."""
    if evaluator_architecture(artifact.folder) == "gru":
        return Evaluator.of(artifact)
    evaluator = ContrastiveEvaluator.of(artifact)
    if captions:
        return replace(evaluator, text_encoder=evaluator.text_encoder.knowing(captions))
    return evaluator
