"""Runs steps in the data environment: a request a line, answered by null or the user's error."""

import importlib
import json
import sys
from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.manifest import StepConfig
from surefoot.errors import UserError


def as_paths(value):
    if isinstance(value, list):
        return list(map(Path, value))
    return Path(value) if isinstance(value, str) else value


for request in sys.stdin:
    step, out, step_config, inputs = json.loads(request)
    run = importlib.import_module(f"surefoot.steps.{step}").run
    try:
        run(
            Job(step, StepConfig(**step_config), Path(out)),
            **{k: as_paths(v) for k, v in inputs.items()},
        )
        print("null", flush=True)
    except UserError as error:
        print(json.dumps(str(error)), flush=True)
