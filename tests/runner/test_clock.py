"""The clock's polls for a reason to stop."""

from types import SimpleNamespace

from surefoot.artifacts import Job
from surefoot.artifacts.manifest import step_config
from surefoot.runner.clock import Advice, Clock


def test_quick_steps_between_frequent_saves_still_make_way_for_a_newer_job(tmp_path):
    job = Job("pretrain", step_config(1), tmp_path / "model")
    one_rank = SimpleNamespace(gather=lambda own: [own])
    clock = Clock(job, one_rank, state_bytes=0)

    def advice_until_a_save():
        advice = {clock.after_step() for _ in range(8)}
        clock.saved(0)
        return advice

    assert all(advice_until_a_save() == {Advice.GO_ON} for _ in range(10))
    job.successor_mark.touch()
    assert Advice.REPLACED in advice_until_a_save()
