"""A rule says what its step reads, writes and runs, and Snakemake's options mislead nobody."""

import importlib
import inspect
import re
import shutil
import subprocess

import pytest

from harness import TINY_XLNET, Study, jobs_in
from made_up_tasks import classes, write_rows
from surefoot import ROOT

RULES = "".join(path.read_text() for path in sorted(ROOT.glob("rules/*.smk")))
STEPS = [
    rule
    for rule in re.split(r"^(?=(?:use )?rule )", RULES, flags=re.M)
    if "surefoot.steps " in rule
]


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "study").configure(xlnet=TINY_XLNET)


def with_rules_edited(tmp_path, name, old, new):
    tree = shutil.copytree(
        ROOT, tmp_path / "tree", ignore=shutil.ignore_patterns(".*", "results", "tests")
    )
    (tree / name).write_text((tree / name).read_text().replace(old, new))
    return tree


@pytest.mark.parametrize("rule", STEPS, ids=lambda rule: rule.split()[1].rstrip(":"))
def test_a_rules_shell_line_hands_each_of_its_inputs_to_its_step(rule):
    module = importlib.import_module("surefoot.steps." + re.search(r"steps (\S+) \{", rule)[1])
    named = re.findall(r'(\w+)=artifact\("\1"\)', rule)
    used = re.findall(r"--([\w-]+) \{input\.(\w+):q}", rule)
    assert used == [(role.replace("_", "-"), role) for role in named]
    assert set(named) <= inspect.signature(module.run).parameters.keys()
    assert ("writes=[" in rule) == ("--writes {params.writes:q}" in rule)


def test_the_manual_lists_every_rule_of_a_step():
    listed = re.findall(
        r"`(\w+)`", "".join(re.findall(r"^\| `[^|]*", (ROOT / "docs/rules.md").read_text(), re.M))
    )
    assert set(re.findall(r'stored\("(\w+)"\)', RULES)) <= set(listed)


def test_a_step_that_lacks_a_promised_file_is_not_stored(study, tmp_path):
    tree = with_rules_edited(tmp_path, "rules/text_records.smk", '"spiece.model"', '"spiece.vocab"')
    status, screen = study.attempt("tokenizer", f"-s{tree}/Snakefile")
    assert (status, "tokenizer has not written spiece.vocab" in screen) == (1, True), screen
    assert not list(study.results.rglob("spiece.model"))


def test_a_rule_that_leaves_out_an_input_is_refused_before_any_job(study, tmp_path):
    tree = with_rules_edited(
        tmp_path, "rules/text_records.smk", '        demo=artifact("demo"),\n', ""
    )
    status, screen = study.attempt("--dry-run", f"-s{tree}/Snakefile")
    assert (status, "the rule of corpus lacks the input demo" in screen) == (1, True), screen


@pytest.mark.parametrize("name", ["my {rows}.csv", "-rows.csv", "Jo's $HOME.csv"])
def test_a_users_file_of_any_name_reaches_its_step(study, name):
    write_rows(study.folder / name, classes(60))
    study.configure(xlnet=TINY_XLNET | {"finetune": {"table": name}})
    assert "read_labels" in jobs_in(study.run("xlnet", "--until", "read_labels"))


@pytest.mark.parametrize(
    ("option", "instead"),
    [
        ("--delete-all-output", "`surefoot clean`"),
        ("--archive=study.tar", "Archive the study's folder"),
        ("--containerize", "`prepare`"),
        ("--summary", "`surefoot status`"),
        ("-D", "`surefoot status`"),
        ("--report=page.html", "results/report.html"),
        ("--touch", "by their content"),
    ],
)
def test_an_option_that_would_mislead_is_refused_with_what_to_do_instead(study, option, instead):
    status, screen = study.attempt(option)
    assert (status, instead in screen.splitlines()[-1]) == (1, True), screen
    assert [path.name for path in study.folder.glob("[!.]*")] == ["study.yaml"]


def test_a_dry_run_takes_the_cluster_from_its_profile_and_not_from_its_jobs(study):
    study.configure(xlnet=TINY_XLNET, site={"gpu_type": "a100"})
    assert "gres=gpu:a100:1" in study.run("-np", "--profile=profiles/slurm", "--jobs=1")
    assert "gres=" not in study.run("-np", "--jobs=100")


def test_the_check_of_the_dags_fails_on_a_lost_edge(tmp_path):
    tree = with_rules_edited(tmp_path, "rules/xlnet.smk", "after=prerequisites", "after=[]")
    shutil.copytree(ROOT / ".ci", tree / ".ci")
    done = subprocess.run([tree / ".ci/check-dags"], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "+pretrain: gather_records verify_records\n" in done.stdout
