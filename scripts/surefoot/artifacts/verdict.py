"""What a run's main scores say beside their baselines, for the screen and the report."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from surefoot.artifacts.scores import in_words, shown

Facts = Mapping[str, Any]
LEAST_GAIN = 0.1
"""The nats by which XLNet's loss must lie under the unigram entropy to show that it reads."""
LEAST_MOVEMENT = 0.5
"""The share of the real clips' movement under which generated motions count as frozen."""


class Finding(NamedTuple):
    grade: Literal["good", "unclear", "poor"]
    headline: str
    evidence: str


def _of_pretraining(metrics: Facts) -> Finding:
    loss, unigram = metrics["val_loss"], metrics["unigram_entropy"]
    if loss is None or unigram is None:
        return Finding("unclear", "XLNet has no score.", "There was no held-out text.")
    evidence = (
        f"XLNet's held-out loss is {loss:.3f} nats, and unigram frequencies give {unigram:.3f}."
    )
    if unigram - loss < LEAST_GAIN:
        return Finding("poor", "XLNet has learned little beyond word frequencies.", evidence)
    return Finding("good", "XLNet has learned to predict words from their context.", evidence)


def _of_finetuning(verdict: Facts) -> Finding:
    rows, protocol = verdict["rows"], verdict["protocol"]
    metric = protocol.get("headline", "accuracy")
    ours, gain = rows["pretrained"][metric]["mean"], verdict["gain"][metric]
    evidence = (
        f"Fine-tuned, its {in_words(metric)} is {ours:.3f}, against "
        f"{rows['baseline'][metric]['mean']:.3f} from {protocol['baseline']} (a change of "
        f"{shown(gain)})."
    )
    linear = rows["linear"][metric]["mean"] if "linear" in rows else None
    if linear is not None:
        evidence += f" TF-IDF with logistic regression gives {linear:.3f}."
    if seen := protocol.get("seen_in_pretraining"):
        evidence += f" That leaves out {seen:,} test rows that pretraining saw."
    if gain["mean"] < -gain["ci95"]:
        return Finding("poor", "Pretraining did harm on your table.", evidence)
    if gain["mean"] <= gain["ci95"]:
        return Finding("unclear", "Pretraining made no clear difference on your table.", evidence)
    if linear is not None and linear >= ours:
        return Finding("unclear", "Pretraining helped, but a linear model does as well.", evidence)
    return Finding("good", "Pretraining helped on your table.", evidence)


def _of_motion(rows: Facts, *, lead_is_clear: bool) -> Finding:
    last = list(rows)[-1]
    ours, real, shuffled, frozen = (
        rows[row]["r_precision_3"]["mean"] for row in (last, "real", "shuffled", "frozen")
    )
    movement = rows[last]["movement"]["mean"]
    evidence = (
        f"The motion model's R-precision@3 is {ours:.3f}, beside {real:.3f} for real clips, "
        f"{frozen:.3f} for frozen poses and {shuffled:.3f} for shuffled captions. It has "
        f"{movement:.0%} of the real clips' movement."
    )
    if ours <= shuffled:
        return Finding("poor", "The motion model does not follow its prompts.", evidence)
    if ours <= frozen:
        return Finding("poor", "The motion model scores no better than a frozen pose.", evidence)
    if movement < LEAST_MOVEMENT:
        return Finding("poor", "The generated motions hardly move.", evidence)
    if not lead_is_clear:
        headline = "The motion model's lead over its baselines could be chance."
        return Finding("unclear", headline, evidence)
    return Finding("good", "The motion model follows its prompts.", evidence)


def findings(facts: Mapping[str, Facts], *, motion_lead_is_clear: bool) -> Iterator[Finding]:
    """Grades each model that is finished. `facts` are those of the finished steps, by name.

    `motion_lead_is_clear` says whether the motion model beats its baselines by more than another
    draw of test takes could change.
    """
    if "pretrain" in facts:
        yield _of_pretraining(facts["pretrain"]["metrics"])
    if "judge" in facts:
        yield _of_finetuning(facts["judge"])
    if "evaluate" in facts:
        yield _of_motion(facts["evaluate"]["rows"], lead_is_clear=motion_lead_is_clear)


def verdict(facts: Mapping[str, Facts]) -> Iterator[str]:
    """Yields the screen's line for each model. It warns of a poor one, and praises none."""
    for grade, headline, evidence in findings(facts, motion_lead_is_clear=False):
        yield f"{headline} {evidence}" if grade == "poor" else evidence
