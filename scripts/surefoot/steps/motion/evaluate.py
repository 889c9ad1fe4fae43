"""Scores the VAE and each stage on the test split, beside real motions and their decoys."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.artifacts.scores import SUFFIXES
from surefoot.config.inputs.artifacts import GPT2_FILES
from surefoot.graph.context import Context
from surefoot.graph.declaring import ends
from surefoot.graph.node import Node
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


@ends("motion")
def node(given: Context) -> Node:
    stages = stage.nodes(given)
    bert_files = [[name] for name in (*GPT2_FILES, "tokenizer_config.json")]
    return Node(
        run,
        version=3,
        seed=given.study.seed,
        settings={
            "stages": [each.name for each in stages],
            "scoring": given.setting("motion.scoring"),
            "brought": [
                n for n in ("model", "vae", "evaluator") if given.files(f"motion.{n}.path")
            ],
        },
        inputs={
            "stages": stages,
            "vae": vae.own_or_brought(given),
            "dataset": verify_dataset.node(given),
            "clips": dataset.own_or_brought(given),
            "evaluator": evaluator.node(given),
            "brought": bring_model.node(given),
            "captions": encode_captions.of_model(given),
            "evaluator_captions": encode_captions.of_evaluator(given),
            "bertscore": download.node(given, "bertscore", "motion.scoring.bertscore", bert_files),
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

    evaluate(
        job, dataset=dataset, evaluator=evaluator, vae=vae, stages=stages, brought=brought,
        clips=clips, captions=captions, evaluator_captions=evaluator_captions, bertscore=bertscore,
    )  # fmt: skip
