"""Rehearses every trainer of the motion branch, each handing over to the next, and the scoring."""

from pathlib import Path
from typing import Any

from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import Stages
from surefoot.steps import word_vectors
from surefoot.steps.motion import evaluate, latents, stage, text_model, verify_evaluator
from surefoot.steps.motion import evaluator as train_evaluator
from surefoot.steps.motion import vae as train_vae
from surefoot.steps.rehearsal import rehearsal


def run(
    job: Job,
    *,
    dataset: Path,
    start: Path,
    evaluator: Path | None = None,
    vae: Path | None = None,
    bertscore: Path | None = None,
) -> None:
    """`start` is the text model's, or a whole model. What is brought takes part as it is."""
    job.read(dataset, "samples")
    with rehearsal(job) as rehearsed:
        play = rehearsed.play
        vae = vae or play("vae", train_vae.run, dataset=dataset)
        encoded = play("latents", latents.run, dataset=dataset, vae=vae)
        found = Artifact.find(start.parent)
        if not (found and found.manifest.kind == "motion_model"):
            start = play("text_model", text_model.run, dataset=dataset, start=start)
        if not evaluator:
            words = play("word_vectors", word_vectors.run, brief=True, dataset=dataset)
            evaluator = play("evaluator", train_evaluator.run, dataset=dataset, word_vectors=words)
        scoring: dict[str, Any] = {"dataset": dataset, "evaluator": evaluator}
        check = play("verify_evaluator", verify_evaluator.run, brief=True, **scoring)
        stages = []
        for name in Stages.model_fields:
            start = play(
                name, stage.run, start=start, vae=vae, latents=encoded, check=check, **scoring
            )
            stages.append(start)
        play(
            "evaluate",
            evaluate.run,
            vae=vae,
            stages=stages,
            bertscore=bertscore,
            metrics=rehearsed.scratch / "m",
            **scoring,
        )
