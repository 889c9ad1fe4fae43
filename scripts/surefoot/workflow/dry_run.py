"""The summary with which a dry run ends: what is kept, what is made, and what that costs."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from surefoot.artifacts.facts import RecordsFacts, SamplesFacts
from surefoot.graph.graph import Graph
from surefoot.graph.node import Node, with_ancestors
from surefoot.store.currency import Currency
from surefoot.wording.quantities import duration, size
from surefoot.workflow.disk_space import bytes_needed
from surefoot.workflow.jobs import PlannedJob
from surefoot.workflow.plan import Plan

WIDTH = 100


def _listed(nodes: Iterable[Node]) -> str:
    counts = Counter(node.rule for node in nodes)
    return ", ".join(rule + (f" ({n})" if n > 1 else "") for rule, n in counts.items()) or "nothing"


def _data(graph: Graph, currency: Currency) -> Iterator[str]:
    """Tokens and clips are counted only once they are prepared."""
    made = {n: found[0] for n, node in graph.steps.items() if (found := currency.artifacts(node))}
    if "records" in made:
        yield f"{made['records'].facts_as(RecordsFacts)['training_tokens']:,} training tokens"
    elif megabytes := graph.context.megabytes("xlnet"):
        yield f"{size(megabytes * 1e6)} of text"
    if "tokenize_corpus" in made:
        yield f"{made['tokenize_corpus'].facts['training_tokens']:,} tokens for the encoder"
    elif megabytes := graph.context.megabytes("encoder"):
        yield f"{size(megabytes * 1e6)} of text for the encoder"
    if "verify_dataset" in made:
        counts = made["verify_dataset"].facts_as(SamplesFacts)["samples"]
        yield f"{counts['train']:,} training clips"
    elif megabytes := graph.context.megabytes("motion"):
        yield f"{size(megabytes * 1e6)} of captures"


def _training(job: PlannedJob, plan: Plan) -> str:
    """Describes the length of a job's last training."""
    section, settings = list(job.node.trainings.values())[-1], job.node.flat_settings
    name = f"fine-tuning {job.node.task}".strip() if "arm" in settings else job.node.name
    if epochs := settings[f"{section}.epochs"]:
        return f"{name} {epochs:g} epochs"
    steps, rows = settings[f"{section}.steps"], settings.get(f"{section}.batch_size")
    study, read = plan.contexts[job.run].study, with_ancestors([job.node])
    made = {node.name: plan.store.find(node) for node in read if not node.shards}
    epochs = (job.forecast or {}).get("epochs")
    if not epochs and name == "pretrain" and study.xlnet and (records := made.get("records")):
        layout, tokens = study.xlnet.records, records.facts_as(RecordsFacts)["training_tokens"]
        epochs = steps * layout.batch_size * layout.reuse_len / (1 + layout.bi_data) / tokens
    elif not epochs and rows and (samples := made.get("verify_dataset")):
        epochs = steps * rows / samples.facts_as(SamplesFacts)["samples"]["train"]
    return f"{name} {steps:,} steps" + (f" ({epochs:,.1f} epochs)" if epochs else "")


def _costs(plan: Plan, jobs: list[PlannedJob]) -> str:
    long = {job for job in jobs if job.node.rehearsal}
    known = {job: each for job in long if (each := job.forecast or job.earlier_forecast)}
    if not known:
        return "unknown until the rehearsal, which comes before any training"
    seconds, disk = sum(each["seconds"] for each in known.values()), bytes_needed(plan, known)
    of = "" if len(known) == len(long) else f" for {len(known)} of the {len(long)} long jobs"
    return f"about {duration(seconds)} of jobs and {size(disk)}{of}, by an earlier rehearsal"


def plan_in_words(
    plan: Plan, currency: Currency, asked_for: list[Node], jobs: list[PlannedJob]
) -> Iterator[str]:
    planned, to_make = set(jobs), {job.node.key for job in jobs}
    needed = {node.key: node for node in with_ancestors(asked_for) if not node.shards}
    data = dict.fromkeys(words for graph in plan.graphs for words in _data(graph, currency))
    trainings = dict.fromkeys(
        _training(job, plan) for job in plan.jobs.values() if job in planned and job.node.trainings
    )
    parts = {
        "Kept": _listed(node for key, node in needed.items() if key not in to_make),
        "To make": _listed(job.node for job in plan.jobs.values() if job in planned),
        "Data": ", ".join(data),
        "Training": ", ".join(trainings),
        "Time and disk": _costs(plan, jobs) if trainings else "",
    }
    for title, words in parts.items():
        if words:
            yield textwrap.fill(f"{title}: {words}.", WIDTH, subsequent_indent="  ")
