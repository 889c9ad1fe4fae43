"""Rehearses pretraining, the export and any fine-tuning."""

from pathlib import Path

from surefoot.artifacts.job import Job
from surefoot.steps.rehearsal import rehearsal
from surefoot.steps.text import export, finetune, pretrain


def run(
    job: Job,
    *,
    records: Path,
    index: Path,
    tokenizer: Path,
    start: Path | None = None,
    labelled: Path | None = None,
) -> None:
    job.read(index, "record_index")
    with rehearsal(job) as stage:
        model = stage.play("pretrain", pretrain.run, records=records, index=index, start=start)
        stage.play(
            "export",
            export.run,
            brief=True,
            model=model,
            tokenizer=tokenizer,
            huggingface=stage.scratch / "huggingface",
            metrics=stage.scratch / "metrics",
        )
        if labelled:
            stage.play(
                "finetune",
                finetune.run,
                jobs=job.setting("finetunings", int),
                model=model,
                tokenizer=tokenizer,
                labelled=labelled,
            )
