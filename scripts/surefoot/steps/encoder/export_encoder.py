"""Scores the encoder on held-out text, before and after, and writes its folder for transformers."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, target
from surefoot.steps.encoder import pretrain_encoder, tokenize_corpus


@target("encoder")
def node(context: Context) -> Node:
    tokens = tokenize_corpus.node(context)
    return Node(
        run,
        version=1,
        settings={"base_model": context.encoder.model.hub or ""}
        | ({"seq_len": context.setting("encoder.train.seq_len")} if tokens else {})
        | context.credits_setting("encoder.corpus"),
        inputs={
            "model": pretrain_encoder.node(context),
            "start": pretrain_encoder.baseline(context),
            "tokens": tokens,
        },
        public={f"encoder/{name}": name for name in ("model", "metrics.json")},
        runtime="encoder",
        devices="one" if tokens else None,
    )


def run(job: Job, *, model: Path, start: Path | None = None, tokens: Path | None = None) -> None:
    from surefoot.encoder.export import export

    export(
        job,
        job.read(model, *pretrain_encoder.KINDS),
        job.read(start, "released_encoder") if start else None,
        job.read(tokens, "tokenized") if tokens else None,
    )
