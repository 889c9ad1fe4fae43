"""Under `wsd`, a longer training goes on from a shorter one, and ends as a straight one does."""

import shutil

import pytest

from harness import TINY_MOTION, MotionBranch, Steps
from surefoot.artifacts import Artifact
from surefoot.config.dotted import merged, nested
from surefoot.config.sections.base import Training
from surefoot.runner.schedule import learning_rate

WSD = {"decay_method": "wsd", "decay_share": 0.2, "warmup_steps": 2, "save_steps": 7}


def test_the_rate_warms_up_holds_and_falls_in_a_line():
    settings = Training(**WSD | {"decay_share": 0.4}, steps=10, learning_rate=1, min_lr_ratio=0)
    rates = [learning_rate(settings, step) for step in range(10)]
    assert rates == [0, 0.5, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.lengthy
def test_raising_xlnets_steps_gives_the_bytes_of_a_run_that_asked_for_them_at_once(
    text_branch, tmp_path, caplog
):
    def model(folder, steps):
        if not folder.exists():
            shutil.copytree(text_branch.folder, folder)
        train = WSD | {"steps": steps, "save_steps": 150, "dropout": 0.1}
        config = merged(text_branch.config, nested("xlnet.train", train))
        return Artifact.open(Steps(folder, config).make("pretrain"))

    # From 400 steps on, the other schedules would put fewer points on the curve.
    straight, short = model(tmp_path / "straight", 420), model(tmp_path / "raised", 100)
    with caplog.at_level("INFO"):
        raised, lowered = model(tmp_path / "raised", 420), model(tmp_path / "raised", 110)
    assert "resuming after training step 80 of 420" in caplog.text
    assert "resuming after training step 80 of 110" in caplog.text
    assert raised.manifest.checksums == straight.manifest.checksums
    assert len({short.digest, raised.digest, lowered.digest}) == 3
    short.check_files()


@pytest.mark.parametrize(
    ("name", "section"),
    [("vae", "vae"), ("evaluator", "evaluator.matching"), ("stage1", "stages.stage1")],
)
def test_so_does_raising_a_motion_trainers(motion_branch, tmp_path, caplog, name, section):
    def model(folder, steps):
        if not folder.exists():
            shutil.copytree(motion_branch.folder, folder)
        changes = merged(TINY_MOTION, nested(section, WSD | {"steps": steps}))
        return Artifact.open(MotionBranch(folder, motion_branch.samples, **changes).make(name))

    straight, _ = model(tmp_path / "straight", 10), model(tmp_path / "raised", 5)
    with caplog.at_level("INFO"):
        assert model(tmp_path / "raised", 10).manifest.checksums == straight.manifest.checksums
    assert "resuming after training step 4 of 10" in caplog.text
