"""A step is one module and one rule."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import TINY_XLNET, Study
from surefoot import ROOT
from surefoot.config.resolve import resolve
from surefoot.graph.context import Context
from surefoot.steps.text import corpus
from surefoot.workflow.graph import graph_of


def example(language):
    manual = (ROOT / "docs/development.md").read_text()
    return re.search(rf"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def test_the_manuals_module_and_rule_are_planned_and_shown(tmp_path):
    tree = shutil.copytree(
        ROOT, tmp_path / "tree", ignore=shutil.ignore_patterns(".*", "results", "tests")
    )
    (tree / "scripts/surefoot/steps/text/count_pieces.py").write_text(example("python"))
    with (tree / "rules/text_records.smk").open("a") as rules:
        rules.write(f"\n\n{example('snakemake')}")
    study = Study(tmp_path / "study").configure(xlnet=TINY_XLNET)

    assert "count_pieces" in study.planned(f"-s{tree}/Snakefile")
    status = [tree / "run", "surefoot", "status", "--json", "--configfile=study.yaml"]
    shown = json.loads(subprocess.check_output(status, cwd=study.folder))
    assert "count_pieces" in [step["name"] for step in shown["steps"]]


def test_importing_every_step_loads_no_library_that_the_plan_lacks():
    program = (
        "import sys; from surefoot.workflow.graph import step_modules; "
        "step_modules(); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert {"surefoot.steps.text.pretrain", "surefoot.steps.motion.stage"} <= loaded
    # The last three are the plan's, and a step's image may lack them.
    assert not loaded & {"numpy", "torch", "tensorflow", "snakemake", "yaml", "huggingface_hub"}


def test_a_step_that_is_declared_anew_for_each_reader_is_refused(monkeypatch):
    monkeypatch.setattr(corpus, "node", corpus.node.declare)
    with pytest.raises(ValueError, match="several steps are named corpus"):
        graph_of(Context(resolve({"xlnet": TINY_XLNET}), Path("memory")))
