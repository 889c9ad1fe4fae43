"""A model is called better only beyond what another draw of test takes could change."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from surefoot.artifacts import Artifact
from surefoot.config.sections.motion import Stages
from surefoot.disk import read_json
from surefoot.evaluator.protocol import _without_each_group, beats_chance
from surefoot.mocap.samples import MotionData
from surefoot.report.comparison import Comparison
from surefoot.report.differences import Row, against_baselines, differences
from surefoot.report.results import Results
from surefoot.selftest.study import TinyStudy
from surefoot.wording.scores import JACKKNIFE, jackknife_margin

TAKES, CLIPS = 20, 10
SAMPLES = [(f"take{take:02}", clip) for take in range(TAKES) for clip in range(CLIPS)]
DATA = SimpleNamespace(take_of=lambda sample: sample[0], splits={"test": SAMPLES})


def row_of(distances):
    left_out = [distances[kept].mean() for kept in _without_each_group(DATA, SAMPLES).values()]
    return Row({"mm_dist": distances.mean()}, {"mm_dist": left_out})


def test_the_interval_is_students_over_the_takes_however_many_clips_each_has():
    of_takes = np.random.default_rng(0).normal(size=TAKES)
    left_out = row_of(of_takes.repeat(CLIPS)).left_out["mm_dist"]
    wanted = stats.t.ppf(0.975, TAKES - 1) * stats.sem(of_takes)
    assert jackknife_margin(np.array(left_out)) == pytest.approx(wanted)


def test_equal_models_are_told_apart_one_time_in_twenty_and_a_better_one_is_found():
    rng = np.random.default_rng(0)

    def verdicts(gain):
        for _ in range(400):
            hardness = rng.normal(5, 2, TAKES)
            ours, other = ((hardness + rng.normal(size=TAKES)).repeat(CLIPS) for _ in range(2))
            yield differences(row_of(ours - gain), row_of(other))["mm_dist"].verdict

    assert 0.92 < np.mean([each == "no clear difference" for each in verdicts(0)]) < 0.98
    assert set(verdicts(2.5)) == {"better"}
    assert set(verdicts(-2.5)) == {"worse"}


def test_many_clips_of_few_takes_do_not_beat_chance_sooner():
    apart = SimpleNamespace(take_of=str, splits=DATA.splits)
    assert beats_chance(0.08, apart, "test")
    assert not beats_chance(0.08, DATA, "test")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return TinyStudy(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def scores(study):
    return study.step("scoring").run(study.new_folder())


def test_a_run_is_no_better_than_itself_and_one_without_left_out_scores_gets_no_verdict(
    study, scores
):
    stage = study.made("stage3")

    def run(artifact):
        outline = SimpleNamespace(settings={}, steps={}, pending=lambda steps: [])
        return Results(artifact.folder, outline, {}, {"evaluate": artifact, "stage3": stage})

    released = Artifact(scores.folder, scores.manifest.model_copy(update={"checksums": {}}))
    comparison = Comparison({"a": run(scores), "b": run(scores), "old": run(released)})
    ((title, changes),) = comparison.changes().items()
    assert (title, list(changes)) == ("Motion, the change from a", ["b"])
    assert changes["b"]["fid"].verdict == "no clear difference"
    assert list(comparison.rows) == ["a", "b", "old", "real", "frozen", "shuffled"]
    for words, score in zip(comparison.conclusions(), ("R-precision@3", "FID"), strict=True):
        assert f'"a" and "b" have identical weights, and the same validation {score}' in words
    assert [warning.split()[0] for warning in comparison.warnings()] == ["old"]
    assert list(against_baselines(run(scores))) == [
        "shuffled",
        "frozen",
        *list(Stages.model_fields)[:-1],
    ]
    assert not against_baselines(run(released))


def test_the_scores_keep_their_values_without_each_take(study, scores):
    data = MotionData(study.made("verify_dataset"))
    takes = set(map(data.take_of, data.splits["test"]))
    left_out = read_json(scores.file(JACKKNIFE))["rows"]["stage3"]
    assert 1 < len(takes) < len(data.splits["test"])
    for metric in ("r_precision_3", "mm_dist", "fid", "caption_r_precision_3"):
        assert len(left_out[metric]) == len(takes)
    # Each take has a clip and its mirror, so leaving each out in turn keeps the mean.
    mean = scores.facts["rows"]["stage3"]["mm_dist"]["mean"]
    assert np.mean(left_out["mm_dist"]) == pytest.approx(mean)
    assert np.ptp(left_out["mm_dist"]) > 0
    assert not [name for name in scores.facts["rows"]["stage3"] if " " in name]
