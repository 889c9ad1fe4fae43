"""Scores XLNet, and the model that it started from, on the minimal pairs."""

from functools import partial
from pathlib import Path
from typing import Any

from surefoot.artifacts import Job
from surefoot.graph import Context, Input, Node, target
from surefoot.steps.text import finetune, pretrain, read_pairs, tokenizer


def scoring(context: Context, **inputs: Input | None) -> dict[str, Any]:
    """Returns the arguments of `Node` that this step shares with an encoder's."""
    return {
        "inputs": {"pairs": read_pairs.node(context), **inputs},
        "public": {f"{context.branch}/minimal_pairs": ""},
        "runtime": context.branch,
        "devices": "one",
    }


@target("xlnet")
def node(context: Context) -> Node | None:
    if not read_pairs.node(context):
        return None
    model, start = pretrain.node(context), finetune.baseline_weights(context)
    return Node(
        run,
        version=1,
        **scoring(context, model=model, tokenizer=tokenizer.node(context), start=start),
    )


def run(job: Job, *, pairs: Path, model: Path, tokenizer: Path, start: Path | None = None) -> None:
    import torch

    from surefoot.minimal_pairs.scoring import Scorer, score_pairs
    from surefoot.text.encoding import Encoder
    from surefoot.xlnet import weights
    from surefoot.xlnet.export import tokenizer_of
    from surefoot.xlnet.finetuning import starting_point

    trained, pieces = job.read(model, "xlnet"), job.read(tokenizer, "tokenizer")
    trained.require("tokenizer", pieces.digest)
    encoder = Encoder.of(pieces)

    def scorer(row: str, device: torch.device) -> Scorer:
        xlnet = (
            weights.load(trained)
            if row == "pretrained"
            else starting_point(job, trained, start, len(encoder.vocabulary))
        )
        return Scorer(tokenizer_of(encoder), xlnet.eval().to(device).hidden_logits)

    rows = ("pretrained", "start") if start else ("pretrained",)
    score_pairs(job, job.read(pairs, "minimal_pairs"), {row: partial(scorer, row) for row in rows})
