"""Scores the VAE and each stage on the test split, beside real motions and their decoys."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.inputs.artifacts import GPT2_FILES
from surefoot.graph import Context, Node, target
from surefoot.steps import download
from surefoot.steps.motion import (
    bring_model,
    dataset,
    encode_captions,
    evaluator,
    stage,
    vae,
    verify_dataset,
)
from surefoot.wording.scores import SUFFIXES


@target("motion")
def node(context: Context) -> Node:
    stages = stage.nodes(context)
    bert_files = [[name] for name in (*GPT2_FILES, "tokenizer_config.json")]
    return Node(
        run,
        version=5,
        seed=context.study.seed,
        settings={
            "stages": [each.name for each in stages],
            "scoring": context.setting("motion.scoring"),
            "brought": [
                n for n in ("model", "vae", "evaluator") if context.files(f"motion.{n}.path")
            ],
        },
        inputs={
            "stages": stages,
            "vae": vae.own_or_brought(context),
            "dataset": verify_dataset.node(context),
            "clips": dataset.own_or_brought(context),
            "evaluator": evaluator.node(context),
            "brought": bring_model.node(context),
            "captions": encode_captions.of_model(context),
            "evaluator_captions": encode_captions.of_evaluator(context),
            "bertscore": download.node(
                context, "bertscore", "motion.scoring.bertscore", bert_files
            ),
        },
        public={f"motion/metrics{suffix}": f"metrics{suffix}" for suffix in SUFFIXES},
        runtime="motion",
        devices="one",
    )


def run(
    job: Job,
    *,
    dataset: Path,
    evaluator: Path,
    vae: Path,
    stages: list[Path],
    clips: Path | None = None,
    brought: Path | None = None,
    captions: Path | None = None,
    evaluator_captions: Path | None = None,
    bertscore: Path | None = None,
) -> None:
    from surefoot.motion_lm.scoring.evaluation import evaluate

    states = captions, evaluator_captions
    evaluate(job, dataset, evaluator, vae, stages, clips, brought, *states, bertscore)
