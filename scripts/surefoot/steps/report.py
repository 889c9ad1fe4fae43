"""Writes a run's `report.html`, and its motion model's card."""

from collections.abc import Mapping
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.config.sections.study import TEXT_BRANCHES
from surefoot.graph import Context, Node
from surefoot.graph.graph import REPORT, TABLE_FILES
from surefoot.graph.settings import Setting
from surefoot.release import edited_code
from surefoot.steps.text.judge import VERDICT_FILES
from surefoot.wording.credits import CARD

MOTION_CARD = f"motion/{CARD}"
OF_TEXT = ["minimal_pairs", *(f"finetune/{name}" for name in VERDICT_FILES)]
OPTIONAL_PATHS = {
    "xlnet": ["records", *OF_TEXT],
    "encoder": OF_TEXT,
    "motion": ["dataset", "vae", "text_model"],
}
"""The public paths of each branch that only some configs fill."""


def node(
    context: Context, run_name: str, steps: list[Node], images: Mapping[str, str | None]
) -> Node:
    branches = context.study.branches
    filled = {path for step in steps for path in step.public}
    unfilled = {f"{b}/{name}" for b in branches for name in OPTIONAL_PATHS[b]}
    unfilled |= set(TABLE_FILES) if not run_name else set()
    folder = f"runs/{run_name}" if run_name else ""
    for branch in TEXT_BRANCHES:
        tasks = Path(context.study.results, folder, branch).glob("finetune/[!.]*/metrics.json")
        unfilled |= {f"{branch}/finetune/{t.parent.name}/{n}" for t in tasks for n in VERDICT_FILES}
    return Node(
        run,
        version=8,
        rule="write_report",
        # The page names the results that were made in other images, or by other code, than these.
        settings={"run": run_name, "images": dict(images), "edited_code": edited_code()}
        | context.credits_setting()
        | {b: Setting(b, context.config[b]) for b in branches},
        seed=context.study.seed,
        inputs={"steps": [step for step in steps if not step.shards]},
        folders={"results": folder},
        # The report holds nothing by these names, so an earlier config's results leave them.
        public={path: path for path in (REPORT, *sorted(unfilled - filled))}
        | ({MOTION_CARD: CARD} if "motion" in branches else {}),
        runtime=branches[-1],
    )


def run(job: Job, *, results: Path, steps: list[Path]) -> None:
    """The outline in `results` names each of `steps`, so the report finds them there."""
    from surefoot.report.motion_card import write_motion_card
    from surefoot.report.page import write_report
    from surefoot.report.results import Results

    with job.publish("report") as draft:
        write_report(finished := Results.of(results), draft.folder / REPORT)
        if "evaluate" in finished.made:
            write_motion_card(finished, draft.folder / CARD)
