"""Trains one stage, from the text model or from the stage before."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.motion import (
    bring_model,
    encode_captions,
    encode_splices,
    evaluator,
    latents,
    text_model,
    vae,
    verify_dataset,
    verify_evaluator,
)


@cached
def nodes(context: Context) -> list[Node]:
    """Declares the stages in their order. Each starts from the one before it."""
    names = [name for name, _ in context.motion.stages]
    models = [bring_model.node(context) or text_model.node(context)]
    for name, settings in context.motion.stages:
        stage = Node(
            run,
            version=2,
            name=name,
            seed=context.study.seed,
            settings={
                "stage": context.setting(f"motion.stages.{name}"),
                "model": context.setting(
                    "motion.model", without=("path", "latent_scale", "text_encoder")
                ),
            },
            inputs={
                "vae": vae.own_or_brought(context),
                "latents": latents.node(context),
                "start": models[-1],
                "dataset": verify_dataset.node(context),
                "evaluator": evaluator.node(context),
                "check": verify_evaluator.node(context),
                "captions": encode_captions.of_model(context),
                "evaluator_captions": encode_captions.of_evaluator(context),
                "spliced": encode_splices.node(context) if settings.spliced_shares else None,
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
    spliced: Path | None = None,
) -> None:
    from surefoot.motion_lm.training.stage_job import train_stage

    train_stage(
        job, start, dataset, vae, latents, evaluator, check, captions, evaluator_captions, spliced
    )
