"""What the rules ask on a node, where a stock executor has started Snakemake for one job.

It plans nothing. The config, the files and the cores may differ by now from those of the run that
submitted it, so it takes that run's answers from the files that were left for it.
"""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from surefoot.artifacts.manifest import DONE
from surefoot.errors import UserError, explained
from surefoot.slurm.batch import adapt_apptainer, find_deadline
from surefoot.workflow.job_spec import RUN_ID, JobSpec, Resources, marks_of


class Submission(BaseModel):
    spec: JobSpec
    resources: Resources
    variables: dict[str, str]
    """What the run has added to the environment, which not every cluster hands on."""

    def leave(self, marks: Path, key: str) -> None:
        (marks / "jobs").mkdir(parents=True, exist_ok=True)
        # ASCII escapes let a file's name that is not UTF-8 come back as it was.
        (marks / "jobs" / f"{key}.json").write_text(json.dumps(self.model_dump()), "ascii")


class SubmittedRun:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.results = Path(str(config.get("results", "results"))).expanduser()
        self.marks = marks_of(self.results, os.environ[RUN_ID])
        self.done = f"{DONE}-{os.environ[RUN_ID]}"
        self._submission = cache(self._take_over)

    def _take_over(self, key: str) -> Submission:
        with explained():
            if not (path := self.marks / "jobs" / f"{key}.json").exists():
                raise UserError(f"{path} is gone, as the run that submitted this job has ended.")
            submission = Submission(**json.loads(path.read_bytes()))
        os.environ.update(submission.variables)
        adapt_apptainer()
        find_deadline(int(submission.resources["runtime"] or 0))
        return submission

    def spec(self, key: str) -> JobSpec:
        return self._submission(key).spec

    def resources(self, key: str) -> Resources:
        return self._submission(key).resources

    # The rest concerns rules that are never submitted, but are read here all the same.

    def is_small(self, branch: str) -> bool:
        return False

    def brings_tokenizer(self) -> bool:
        return False

    def public_pattern(self) -> str:
        return "(?!)"

    def target(self, name: str) -> list[str]:
        return []

    outputs_of_job = inputs_of_public_file = target
