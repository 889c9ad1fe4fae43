"""What a run's main scores say beside their baselines, for the screen and the report."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from surefoot.wording.scores import BROUGHT, in_words, shown

Facts = Mapping[str, Any]
LEAST_GAIN = 0.1
"""The nats by which XLNet's loss must lie under the unigram entropy to show that it reads."""
LEAST_CHANGE = 0.01
"""The nats by which further pretraining must change the starting model's loss to count."""
LEAST_MOVEMENT = 0.5
"""The share of the real clips' movement under which generated motions count as frozen."""
NO_MODELS = "real", "shuffled", "frozen", "reversed", "vae"
"""The rows of motion scores that are of no motion model."""


class Finding(NamedTuple):
    grade: Literal["good", "unclear", "poor", "ungraded"]
    headline: str
    evidence: str


def starting_model(inputs: Mapping[str, str], hub_name: str | None) -> str | None:
    """Names what an XLNet started from, if anything, by its manifest's `inputs`."""
    if not (weights := inputs.get("start")):
        return None
    return f"{hub_name or 'a brought model'} (SHA-256 of its weights: {weights[:16]})"


def verdicts_by_task(facts: Mapping[str, Facts]) -> dict[str, Facts]:
    """Returns the verdict on each fine-tuning task. One that is not in a list has the name ""."""
    parted = ((name.partition("_"), each) for name, each in facts.items())
    return {task: each for (step, _, task), each in parted if step == "judge"}


def left_out_rows(protocol: Facts) -> str:
    """Says, after a space, which test rows a fine-tuning's scores leave out or cannot vouch for."""
    counts = {
        "that pretraining saw": protocol.get("seen_in_pretraining"),
        "that copy a training row": protocol.get("copies_of_training_rows"),
    }
    parts = " and ".join(f"{count:,} test rows {which}" for which, count in counts.items() if count)
    unknown = " Whether the starting model was trained on the test rows is unknown."
    return (f" That leaves out {parts}." if parts else "") + (
        "" if protocol.get("start_is_known", True) else unknown
    )


def left_out_samples(protocol: Facts) -> str:
    """Says, after a space, which test samples motion scores leave out or cannot vouch for."""
    words = ""
    if shared := protocol.get("share_frames_with_training"):
        words = f" That leaves out {shared:,} test samples that share frames with training clips."
        if protocol["comparable_with_published"]:
            words = (
                f" As the published protocol has it, that counts {shared:,} test samples that "
                "share frames with training clips."
            )
    if seen := protocol.get("seen_by_brought"):
        words += f" It leaves out {seen:,} test samples that a brought model was trained on."
    if unknown := protocol.get("unknown_training_data"):
        words += f" Whether the brought {' or '.join(unknown)} saw the test takes is unknown."
    if protocol.get("model_labelled"):
        words += " The test captions are no people's: they are model-labelled from the joints."
    return words


def _of_pretraining(metrics: Facts, before: float | None) -> Finding:
    loss, unigram = metrics["val_loss"], metrics["unigram_entropy"]
    if loss is None or unigram is None:
        return Finding("unclear", "XLNet has no score.", "There was no held-out text.")
    start = f"the starting model's was {before:.3f}, " if before else ""
    evidence = (
        f"XLNet's held-out loss is {loss:.3f} nats, {start}and unigram frequencies give "
        f"{unigram:.3f}."
    )
    if loss > unigram:
        return Finding("poor", "XLNet predicts worse than word frequencies do.", evidence)
    if unigram - loss < LEAST_GAIN:
        return Finding("poor", "XLNet has learned little beyond word frequencies.", evidence)
    if not metrics["steps"]:
        return Finding("ungraded", "XLNet is the starting model, as it was brought.", evidence)
    if not before:
        return Finding("good", "XLNet has learned to predict words from their context.", evidence)
    if loss - before > LEAST_CHANGE:
        return Finding("poor", "Further pretraining made the starting model worse.", evidence)
    if before - loss < LEAST_CHANGE:
        return Finding("unclear", "Further pretraining made no clear difference.", evidence)
    return Finding("good", "Further pretraining has fitted the model to your text.", evidence)


def _of_finetuning(task: str, verdict: Facts) -> Finding:
    rows, protocol = verdict["rows"], verdict["protocol"]
    metric, table = protocol.get("headline", "accuracy"), task or "your table"
    ours, gain = rows["pretrained"][metric]["mean"], verdict["gain"][metric]
    tuned = f"Fine-tuned on {task}" if task else "Fine-tuned"
    evidence = (
        f"{tuned}, its {in_words(metric)} is {ours:.3f}, against "
        f"{rows['baseline'][metric]['mean']:.3f} from {protocol['baseline']} (a change of "
        f"{shown(gain)})."
    )
    linear = rows["linear"][metric]["mean"] if "linear" in rows else None
    if linear is not None:
        evidence += f" TF-IDF with logistic regression gives {linear:.3f}."
    evidence += left_out_rows(protocol)
    if gain["mean"] < -gain["ci95"]:
        return Finding("poor", f"Pretraining did harm on {table}.", evidence)
    if metric == "accuracy" and ours <= protocol.get("majority_accuracy", 0):
        return Finding("poor", f"The commonest label alone does as well on {table}.", evidence)
    if gain["mean"] <= gain["ci95"]:
        return Finding("unclear", f"Pretraining made no clear difference on {table}.", evidence)
    if linear is not None and linear >= ours:
        headline = f"Pretraining helped on {table}, but a linear model does as well."
        return Finding("unclear", headline, evidence)
    return Finding("good", f"Pretraining helped on {table}.", evidence)


def _of_motion(scores: Facts, *, lead_is_clear: bool) -> Finding:
    rows, protocol = scores["rows"], scores["protocol"]
    precision = {row: each["r_precision_3"]["mean"] for row, each in rows.items()}
    last = list(rows)[-1]
    ours, real, shuffled, frozen = (precision[row] for row in (last, "real", "shuffled", "frozen"))
    movement = rows[last]["movement"]["mean"]
    evidence = (
        f"The motion model's R-precision@3 is {ours:.3f}, beside {real:.3f} for real clips, "
        f"{frozen:.3f} for frozen poses and {shuffled:.3f} for shuffled captions."
        f"{left_out_samples(protocol)} The model has {movement:.0%} of the real clips' movement."
    )
    if obeyed := scores.get("obedience"):
        evidence += (
            f" Judged on its joints, it obeys both prompts in {obeyed['mean']['mean']:.0%} of the "
            "pairs that differ in one thing."
        )
    best = max((row for row in rows if row not in NO_MODELS), key=precision.__getitem__)
    if precision[best] > ours:
        earlier = "The brought model" if best == BROUGHT else f"The earlier {best}"
        evidence += f" {earlier} scores higher, with {precision[best]:.3f}."
    for name, (chosen, steps) in protocol.get("chosen_steps", {}).items():
        if chosen < steps:
            evidence += f" Validation chose training step {chosen:,} of {steps:,} in {name}."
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


def findings(facts: Mapping[str, Facts], *, motion_lead_is_clear: bool) -> dict[str, Finding]:
    """Grades each model that is finished. `facts`, like the grades, go by the steps' names.

    `motion_lead_is_clear` says whether the motion model beats its baselines by more than another
    draw of test takes could change.
    """
    found = {}
    if "pretrain" in facts:
        before = facts.get("score_start", {}).get("val_loss")
        found["pretrain"] = _of_pretraining(facts["pretrain"]["metrics"], before)
    for task, each in verdicts_by_task(facts).items():
        found[step_of_task("judge", task)] = _of_finetuning(task, each)
    if "evaluate" in facts:
        found["evaluate"] = _of_motion(facts["evaluate"], lead_is_clear=motion_lead_is_clear)
    return found


def step_of_task(step: str, task: str) -> str:
    return f"{step}_{task}" if task else step


def verdict(facts: Mapping[str, Facts]) -> Iterator[str]:
    """Yields the screen's line for each model. It warns of a poor one, and praises none."""
    for grade, headline, evidence in findings(facts, motion_lead_is_clear=False).values():
        yield f"{headline} {evidence}" if grade == "poor" else evidence
