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
SCORED_PAIRS = {"score_pairs": "XLNet", "score_pairs_encoder": "The encoder"}
"""The steps that score minimal pairs, with the model of each."""
NO_MODELS = "real", "shuffled", "frozen", "reversed", "vae"
"""The rows of motion scores that are of no motion model."""


class Finding(NamedTuple):
    grade: Literal["good", "unclear", "poor", "ungraded"]
    headline: str
    evidence: str


def starting_model(weights: str | None, hub_name: str | None) -> str | None:
    """Names what a model started from, if anything. `weights` is their checksum."""
    if not weights:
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


def _of_pretraining(model: str, metrics: Facts, before: float | None) -> Finding:
    loss, unigram = metrics["val_loss"], metrics["unigram_entropy"]
    if loss is None or unigram is None:
        return Finding("unclear", f"{model} has no score.", "There was no held-out text.")
    start = f"the starting model's was {before:.3f}, " if before else ""
    evidence = (
        f"{model}'s held-out loss is {loss:.3f} nats, {start}and unigram frequencies give "
        f"{unigram:.3f}."
    )
    for column, after in metrics.get("rows", {}).get("pretrained", {}).items():
        if name := column.rpartition(".")[0]:
            earlier = metrics["rows"]["start"][column]
            evidence += f" On {name}, it went from {shown(earlier)} to {shown(after)}."
    if loss > unigram:
        return Finding("poor", f"{model} predicts worse than word frequencies do.", evidence)
    if unigram - loss < LEAST_GAIN:
        return Finding("poor", f"{model} has learned little beyond word frequencies.", evidence)
    if not metrics["steps"]:
        return Finding("ungraded", f"{model} is the starting model, as it was brought.", evidence)
    if not before:
        return Finding(
            "good", f"{model} has learned to predict words from their context.", evidence
        )
    if loss - before > LEAST_CHANGE:
        return Finding("poor", "Further pretraining made the starting model worse.", evidence)
    if before - loss < LEAST_CHANGE:
        return Finding("unclear", "Further pretraining made no clear difference.", evidence)
    return Finding("good", "Further pretraining has fitted the model to your text.", evidence)


def _of_pairs(model: str, scores: Facts) -> Finding:
    ours, *others = (each["accuracy"] for each in scores["rows"].values())
    unigram, start = others[-1], scores["rows"].get("start", {}).get("accuracy")
    evidence = (
        f"{model} prefers the good sentence in {shown(ours)} of {scores['protocol']['pairs']:,} "
        f"minimal pairs, {f'the starting model in {shown(start)}, ' if start else ''}and word "
        f"frequencies in {shown(unigram)}."
    )
    if ours["low"] > max(0.5, unigram["mean"]):
        return Finding("good", f"{model} tells grammatical sentences from others.", evidence)
    return Finding(
        "unclear", f"{model} is not clearly above its baselines on minimal pairs.", evidence
    )


def task_name(task: str, protocol: Facts) -> str:
    """Returns the name that a task has in the config. Its steps' names may add `encoder`."""
    return task.partition("_")[2] if "released" in protocol else task


def _of_finetuning(task: str, verdict: Facts) -> Finding:
    rows, protocol = verdict["rows"], verdict["protocol"]
    task, whose = task_name(task, protocol), "the encoder's" if "released" in protocol else "its"
    metric, table = protocol.get("headline", "accuracy"), task or "your table"
    ours, gain = rows["pretrained"][metric], verdict["gain"].get(metric)
    evidence = f"Fine-tuned{f' on {task}' if task else ''}, {whose} {in_words(metric)} is "
    if gain:
        evidence += (
            f"{ours['mean']:.3f}, against {rows['baseline'][metric]['mean']:.3f} from "
            f"{protocol['baseline']} (a change of {shown(gain)})."
        )
    else:
        evidence += f"{shown(ours)}."
    linear = rows["linear"][metric]["mean"] if "linear" in rows else None
    if linear is not None:
        evidence += f" TF-IDF with logistic regression gives {linear:.3f}."
    evidence += left_out_rows(protocol)
    if gain and gain["mean"] < -gain["ci95"]:
        return Finding("poor", f"Pretraining did harm on {table}.", evidence)
    if metric == "accuracy" and ours["mean"] <= protocol.get("majority_accuracy", 0):
        return Finding("poor", f"The commonest label alone does as well on {table}.", evidence)
    is_matched = linear is not None and linear >= ours["mean"]
    if not gain and is_matched:
        return Finding("unclear", f"A linear model does as well on {table}.", evidence)
    if not gain:
        grade: Any = "ungraded" if linear is None else "good"
        return Finding(grade, f"The released model was fine-tuned on {table}.", evidence)
    if gain["mean"] <= gain["ci95"]:
        return Finding("unclear", f"Pretraining made no clear difference on {table}.", evidence)
    if is_matched:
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
        found["pretrain"] = _of_pretraining("XLNet", facts["pretrain"]["metrics"], before)
    if (losses := facts.get("export_encoder")) and losses["steps"]:
        before = losses.get("starting_val_loss")
        found["export_encoder"] = _of_pretraining("The encoder", losses, before)
    found |= {
        step: _of_pairs(model, facts[step]) for step, model in SCORED_PAIRS.items() if step in facts
    }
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
