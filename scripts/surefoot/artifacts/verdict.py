"""A run's main scores beside their baselines, in a line each."""

from collections.abc import Iterator, Mapping
from typing import Any

from surefoot.artifacts.scores import in_words, shown


def verdict(facts: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """`facts` are those of the finished steps, by their names."""
    metrics = facts.get("pretrain", {}).get("metrics", {})
    if metrics.get("val_loss") is not None and metrics.get("unigram_entropy") is not None:
        yield (
            f"XLNet's held-out loss is {metrics['val_loss']:.3f} nats, and unigram frequencies "
            f"give {metrics['unigram_entropy']:.3f}."
        )
    if rows := facts.get("judge", {}).get("rows"):
        metric = facts["judge"]["protocol"].get("headline", "accuracy")
        ours, baseline = (shown(rows[row][metric]) for row in ("pretrained", "baseline"))
        line = f"Fine-tuned, its {in_words(metric)} is {ours}, and the baseline's {baseline}."
        if linear := rows.get("linear"):
            line += f" TF-IDF with logistic regression gives {linear[metric]['mean']:.3f}."
        yield line
    if rows := facts.get("evaluate", {}).get("rows"):
        ours, real, shuffled = (
            rows[row]["r_precision_3"]["mean"] for row in (list(rows)[-1], "real", "shuffled")
        )
        yield (
            f"The motion model's R-precision@3 is {ours:.3f}, beside {real:.3f} for real clips and "
            f"{shuffled:.3f} for shuffled captions."
        )
