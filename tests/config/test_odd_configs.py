"""Whatever a config holds, it gets a plan or a message, and never a hang or a traceback."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import Study
from surefoot.config.loading import read_config
from surefoot.config.resolve import ConfigError, resolve
from surefoot.errors import UserError

DEMO = {"preset": "demo"}
MULTIPLYING = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def test_odd_names_and_values_get_a_plan_or_a_message_in_bounded_time_and_memory(tmp_path):
    command = [sys.executable, Path(__file__).with_name("odd_configs.py"), "1200"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    planned, refused, crashed = map(int, done.stdout.split())
    assert crashed == 0, done.stderr
    assert min(planned, refused) > 40


def test_variants_may_be_named_as_people_name_them(tmp_path):
    variants = {"lr=0.1": {"xlnet.tokenizer.vocab_size": 150}, "a b": {}}
    study = Study(tmp_path / "study").configure(xlnet=DEMO, variants=variants)
    study.run("tokenizer")
    runs = (study.read(f"runs/{name}/xlnet/tokenizer/manifest.json") for name in variants)
    assert [manifest["facts"]["vocab_size"] for manifest in runs] == [150, 200]


@pytest.mark.parametrize("name", ["a/b", "..", "{x}", "a ", "x" * 61])
def test_a_name_that_suits_no_folder_is_refused_with_the_other_mistakes(name):
    with pytest.raises(ConfigError, match=r"(?s)2 mistakes.*seed.*should suit a folder"):
        resolve({"xlnet": DEMO, "seed": -1, "variants": {name: {}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MULTIPLYING, r"line 5, brings its aliases to more than 10,000 values"),
        ("xlnet: &x {train: *x}", r"line 1, has \*x within itself"),
        ("xlnet: &x {<<: *x}", r"line 1, has \*x within itself"),
        ("xlnet: " + "[" * 5000 + "]" * 5000, "more than 40 levels deep"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), "levels"),
        ("seed: 2024-13-45", "only looks like a date"),
        ("#" * 2_000_001, "more than 2,000,000 bytes"),
    ],
    ids=lambda text: text[:12],
)
def test_yaml_that_would_never_end_is_refused_in_a_config_and_in_a_joint_map(
    text, message, tmp_path
):
    (path := tmp_path / "odd.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_config(path)
    source = {"path": __file__, "captions": __file__, "joint_map": str(path)}
    with pytest.raises(ConfigError, match=message):
        resolve({"motion": {"dataset": {"sources": [source]}}})


def test_aliases_that_save_typing_are_read(tmp_path):
    (path := tmp_path / "study.yaml").write_text(
        "motion: {preset: demo, stages: {stage1: &short {steps: 9}, stage3: {<<: *short}}}"
    )
    assert resolve(read_config(path)).motion.stages.stage3.steps == 9
