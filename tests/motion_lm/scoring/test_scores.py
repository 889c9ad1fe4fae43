"""The score table, and what it says of itself."""

import csv
import json

import numpy as np
import pytest

from harness import run_step
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.config.inputs.artifacts import GPT2_FILES
from surefoot.config.sections.motion import BertScoreSettings
from surefoot.disk import arrays as array_file
from surefoot.errors import UserError
from surefoot.evaluator import metrics, protocol
from surefoot.evaluator.caption_metrics import BertScore, overlap_scores, references_of
from surefoot.evaluator.opening import open_evaluator
from surefoot.evaluator.protocol import OFFICIAL_WIDTHS, Replication, departures, sizes
from surefoot.mocap.features import frozen
from surefoot.mocap.samples import MotionData
from surefoot.mocap.skeleton import HUMANML3D
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.scoring.rows import Scoring
from surefoot.store.hub import commit_of


@pytest.fixture(scope="module")
def data(samples):
    return MotionData(Artifact.open(samples))


def test_a_small_split_gets_every_metric_with_the_sizes_that_it_allows(
    motion_branch, stages, tmp_path
):
    inputs = {name: getattr(motion_branch, name) for name in ("evaluator", "vae")}
    inputs |= {"dataset": motion_branch.samples, "stages": [s.folder for s in stages.values()]}
    wanted = step_config(1, 0, stages=list(stages), scoring={"replications": 2}, brought=[])
    scores = run_step("motion.evaluate", tmp_path / "out", wanted, **inputs)
    result = json.loads((scores / "metrics.json").read_text())
    protocol, rows = result["protocol"], result["rows"]
    tested = Artifact.open(motion_branch.samples).facts["samples"]["test"]
    assert protocol["pool_size"] == protocol["diversity_pairs"] == tested < 32
    assert (protocol["guidance"]["stage1"], protocol["comparable_with_published"]) == (3, False)
    assert rows["frozen"]["movement"]["mean"] == pytest.approx(0, abs=1e-6)
    assert rows["real"]["movement"]["mean"] == pytest.approx(1, abs=0.05)
    assert rows["vae"]["mpjpe_mm"]["mean"] > 0
    assert {"multimodality", "caption_cider", "unseen_r_precision_1"} <= rows["stage3"].keys()
    assert "caption_cider" not in rows["stage1"]
    assert any("no better than its baseline" in n for n in Artifact.open(scores).manifest.notices)
    with (scores / "metrics.csv").open() as file:
        table = {line["row"]: line for line in csv.DictReader(file)}
    assert float(table["stage3"]["fid_ci95"]) == rows["stage3"]["fid"]["ci95"]


def test_only_the_whole_published_protocol_counts_as_comparable():
    evaluator = {"brought_official": True, "widths": OFFICIAL_WIDTHS}
    dataset = {"built_here": False, "width": 263, "tagged": True}
    assert not departures(sizes(4384), 20, evaluator, dataset)
    for other in (
        (sizes(400), 20, evaluator, dataset),
        (sizes(4384), 2, evaluator, dataset),
        (sizes(4384), 20, evaluator | {"widths": OFFICIAL_WIDTHS | {"text": 8}}, dataset),
        (sizes(4384), 20, evaluator, dataset | {"tagged": False}),
    ):
        assert len(departures(*other)) == 1


def test_captions_are_scored_against_three_references_whatever_their_case(data):
    assert len(references_of(data.splits["test"][0])) == 3
    references = [("a man walks to the left",) * 3, ("someone jumps up and down",) * 3]
    same = overlap_scores(["A man walks to the left.", "Someone jumps up and down!"], references)
    assert same == pytest.approx({"bleu_1": 100, "bleu_4": 100, "rouge_l": 100, "cider": 1000})
    half = overlap_scores(["a man walks on a rope", "someone jumps"], references)
    assert half["bleu_1"] == pytest.approx(100 * 5 / 8 * np.exp(1 - 11 / 8))
    assert overlap_scores(["", ""], references)["rouge_l"] == 0


def test_a_figure_that_glides_slides_at_its_speed(data):
    gliding = frozen(data.clip(data.splits["train"][0])).copy()
    gliding[:, :3] = 0, 0, 0.05
    assert metrics.foot_sliding([gliding], HUMANML3D) == pytest.approx(100, rel=1e-3)


@pytest.mark.lengthy
def test_bertscore_ranks_a_paraphrase_between_the_caption_and_nonsense(data, tmp_path):
    settings = BertScoreSettings(hub="distilbert/distilbert-base-uncased", layer=5)
    files = [[name] for name in (*GPT2_FILES, "tokenizer_config.json")]
    commit = commit_of(settings.hub, settings.revision)
    wanted = step_config(1, section="", files=files, commit=commit, **settings.without("layer"))
    folder = run_step("download", tmp_path / "not5", wanted)
    score = BertScore(folder, settings, data.splits["train"], "cpu")
    said = "a person bows", "someone takes a bow", "tax law 7"
    same, similar, other = (score([text], [("a person bows",) * 3]) for text in said)
    assert (same, score.is_rescaled) == (pytest.approx(100, abs=0.01), True)
    assert same > similar > other + 10
    with pytest.raises(UserError, match="has 6 layers"):
        BertScore(folder, settings.model_copy(update={"layer": 17}), [], "cpu")


def test_scores_are_the_same_from_disk_as_from_memory(motion_branch, stages, data, monkeypatch):
    model = MotionModel.of(stages["stage3"])
    scoring = Scoring(model.codec, {"stage3": model}, [], None, 0)
    evaluator = open_evaluator(Artifact.open(motion_branch.evaluator))
    in_memory = scoring.rows(Replication(evaluator, data, "test", 0))
    monkeypatch.setattr(array_file, "MOST_GATHERED_BYTES", 0)
    assert scoring.rows(Replication(evaluator, data, "test", 0)) == in_memory
    monkeypatch.setattr(protocol, "TEXTS_AT_ONCE", 3)
    draw = Replication(evaluator, data, "test", 0)
    assert draw.texts == pytest.approx(evaluator.embed_texts(draw.annotations), abs=1e-5)
