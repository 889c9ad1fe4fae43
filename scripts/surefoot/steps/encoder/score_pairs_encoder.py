"""Scores the encoder on the minimal pairs, before and after any further pretraining."""

from functools import partial
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EncoderFacts
from surefoot.graph import Context, Node, target
from surefoot.steps.encoder import pretrain_encoder
from surefoot.steps.text import read_pairs
from surefoot.steps.text.score_pairs import scoring


@target("encoder")
def node(context: Context) -> Node | None:
    if not read_pairs.node(context):
        return None
    model, start = pretrain_encoder.node(context), pretrain_encoder.baseline(context)
    return Node(run, version=1, **scoring(context, model=model, start=start))


def run(job: Job, *, pairs: Path, model: Path, start: Path | None = None) -> None:
    import torch

    from surefoot.encoder.layers import logits_at
    from surefoot.encoder.loading import load_masked, plain, segments_for, tokenizer_in
    from surefoot.minimal_pairs.scoring import Scorer, score_pairs

    def scorer(path: Path, device: torch.device) -> Scorer:
        stored = job.read(path, *pretrain_encoder.KINDS)
        network, tokenizer = load_masked(stored).to(device), tokenizer_in(stored.folder)

        def logits(ids: torch.Tensor, seg_id: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
            masked = ids.scatter(1, places[:, None], tokenizer.mask_token_id)
            return logits_at(network, masked, places[:, None], **segments_for(tokenizer, seg_id))[
                :, 0
            ]

        return Scorer(plain(tokenizer), logits, stored.facts_as(EncoderFacts)["most_tokens"])

    rows = {
        row: partial(scorer, path)
        for row, path in (("pretrained", model), ("start", start))
        if path
    }
    score_pairs(job, job.read(pairs, "minimal_pairs"), rows)
