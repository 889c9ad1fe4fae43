"""Trains one stage, from the text model or from the stage before."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.graph.context import Context
from surefoot.graph.declaring import once
from surefoot.graph.node import Node
from surefoot.steps.motion import (
    bring_model,
    encode_captions,
    evaluator,
    joined_clips,
    latents,
    text_model,
    vae,
    verify_dataset,
    verify_evaluator,
)


@once
def nodes(given: Context) -> list[Node]:
    """Declares the stages in their order. Each starts from the one before it."""
    names = [name for name, _ in given.motion.stages]
    models = [bring_model.node(given) or text_model.node(given)]
    for name, settings in given.motion.stages:
        stage = Node(
            run,
            version=2,
            name=name,
            seed=given.study.seed,
            settings={
                "stage": given.setting(f"motion.stages.{name}"),
                "model": given.setting(
                    "motion.model", without=("path", "latent_scale", "text_encoder")
                ),
            },
            inputs={
                "vae": vae.own_or_brought(given),
                "latents": latents.node(given),
                "start": models[-1],
                "dataset": verify_dataset.node(given),
                "evaluator": evaluator.node(given),
                "check": verify_evaluator.node(given),
                "captions": encode_captions.of_model(given),
                "evaluator_captions": encode_captions.of_evaluator(given),
                "joined": joined_clips.node(given) if settings.joined_share else None,
            },
            public={f"motion/{'model' if name == names[-1] else name}": ""},
            runtime="motion",
            devices="all",
            trainings={name: f"motion.stages.{name}"},
        )
        models.append(stage)
    return models[1:]


def run(
    job: Job,
    *,
    start: Path,
    dataset: Path,
    vae: Path,
    latents: Path,
    evaluator: Path,
    check: Path,
    captions: Path | None = None,
    evaluator_captions: Path | None = None,
    joined: Path | None = None,
) -> None:
    from surefoot.motion_lm.training.stage_job import train_stage

    train_stage(
        job, start=start, dataset=dataset, vae=vae, latents=latents, evaluator=evaluator,
        check=check, captions=captions, evaluator_captions=evaluator_captions, joined=joined,
    )  # fmt: skip
