"""Writes `metrics.json`, and the folder that transformers loads."""

import shutil
from dataclasses import replace
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import StartFacts, XlnetFacts
from surefoot.disk import write_json
from surefoot.graph import Context, Node, target
from surefoot.steps.text import pretrain, score_start, tokenizer

METRICS_FORMAT_VERSION = 1


@target("xlnet")
def node(context: Context) -> Node:
    return Node(
        run,
        version=4,
        settings={"base_model": context.xlnet.model.hub or ""}
        | context.credits_setting("xlnet.corpus"),
        inputs={
            "model": pretrain.node(context),
            "tokenizer": tokenizer.node(context),
            "start_score": score_start.node(context),
        },
        public={f"xlnet/{name}": name for name in ("huggingface", "metrics.json")},
        runtime="xlnet",
        rehearsed_as=True,
    )


def run(job: Job, *, model: Path, tokenizer: Path, start_score: Path | None = None) -> None:
    from surefoot.disk.fingerprints import Fingerprints
    from surefoot.finetuning.model_card import write_card
    from surefoot.runner.weights import WEIGHTS
    from surefoot.text.encoding import Encoder
    from surefoot.text.tokenizer import MODEL
    from surefoot.xlnet import export, weights

    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    trained.require("tokenizer", pieces.digest)
    settings, vocab_size = weights.settings_of(trained)
    metrics = {"format_version": METRICS_FORMAT_VERSION, **trained.facts_as(XlnetFacts)["metrics"]}
    before = None
    if start_score:
        before = job.read(start_score, "start_score").facts_as(StartFacts)["val_loss"]
        metrics["starting_val_loss"] = before
    with job.publish("export") as whole:
        write_json(whole.folder / "metrics.json", metrics)
        if not settings.fits_transformers:
            job.notice(
                "There is no export for transformers, which needs n_head x d_head "
                f"({settings.n_head} x {settings.d_head}) to equal d_model ({settings.d_model})."
            )
            return
        with replace(job, out=whole.folder / "huggingface", writes=()).publish(
            "huggingface"
        ) as draft:
            export.write_config(
                settings, vocab_size, trained.facts_as(XlnetFacts)["dropout"], draft.folder
            )
            shutil.copyfile(trained.file(WEIGHTS), draft.folder / WEIGHTS)
            shutil.copyfile(pieces.file(MODEL), draft.folder / MODEL)
            export.write_tokenizer(Encoder.of(pieces), draft.folder)
            Fingerprints.read(trained.folder).save(draft.folder)
            write_card(draft.folder, export.described(trained, before), job.config)
            draft.facts = pieces.facts
