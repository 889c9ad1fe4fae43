"""`precision: auto` takes bf16 where that is faster, and a training keeps what it began with."""

import pytest

from surefoot.artifacts import Machine
from surefoot.errors import Paused
from surefoot.runner import precision


@pytest.fixture
def device(monkeypatch):
    """Lets tiny models count as large, on a device that has bf16 or lacks it."""
    monkeypatch.setattr(precision, "FEWEST_WEIGHTS", 0)
    return lambda *, has_bf16: monkeypatch.setattr(precision, "has_fast_bf16", lambda _: has_bf16)


@pytest.mark.parametrize(("has_bf16", "chosen"), [(True, "bf16"), (False, "fp32")])
def test_auto_trains_as_its_choice_does_and_records_it(
    has_bf16, chosen, device, text_branch, tmp_path
):
    device(has_bf16=has_bf16)
    auto = text_branch.pretrain(tmp_path / "auto")
    assert auto.manifest.hardware.precision == auto.facts["metrics"]["precision"] == chosen
    for stated in ("fp32", "bf16"):
        other = text_branch.pretrain(tmp_path / stated, precision=stated)
        assert (other.digest == auto.digest) == (stated == chosen)


@pytest.mark.parametrize("has_bf16", [True, False])
def test_a_training_that_resumes_on_another_device_keeps_its_precision(
    has_bf16, device, text_branch, tmp_path
):
    device(has_bf16=has_bf16)
    straight = text_branch.pretrain(tmp_path / "straight")
    with pytest.raises(Paused):
        text_branch.pretrain(tmp_path / "resumed", Machine(deadline=1))
    device(has_bf16=not has_bf16)
    assert text_branch.pretrain(tmp_path / "resumed").digest == straight.digest


def test_a_recorded_choice_overrules_the_device(device, text_branch, tmp_path):
    device(has_bf16=False)
    again = text_branch.pretrain(tmp_path / "again", Machine(precision="bf16"))
    assert again.manifest.hardware.precision == "bf16"


def test_the_vae_stays_in_fp32(device, study, tmp_path):
    device(has_bf16=True)
    assert study.step("VAE").run(tmp_path / "out").manifest.hardware.precision == "fp32"
