"""What the recipe `fast` changes in pretraining, and that its held-out loss stays comparable."""

import json

import pytest
import torch

from surefoot.artifacts import Artifact
from surefoot.config.resolve import resolve
from surefoot.config.sections.xlnet import PretrainSettings, most_targets
from surefoot.records.reading import RecordSet
from surefoot.xlnet.model import XLNet
from surefoot.xlnet.permutation import find_targets
from surefoot.xlnet.pretraining import Pretraining


def task_of(branch, **settings):
    records = RecordSet(branch.records, Artifact.open(branch.index))
    torch.manual_seed(0)
    model = XLNet(branch.settings.model.shape, records.vocab_size)
    trainable = Pretraining(model, records, PretrainSettings(**settings), seed=0)
    trainable.start(trainable.rows)
    return trainable


@pytest.mark.parametrize(
    ("branch", "preset", "recipe"),
    [
        ("xlnet", "demo", "fast"),
        ("xlnet", "small", "fast"),
        ("xlnet", "base", "original"),
        ("xlnet", "large", "original"),
        ("motion", "small", "fast"),
        ("motion", "language", "fast"),
    ],
)
def test_a_preset_has_its_recipe_and_takes_the_other(branch, preset, recipe, stories, takes):
    source = {"path": str(takes), "captions": str(takes / "captions.tsv")}
    data = (
        {"corpus": {"files": str(stories)}}
        if branch == "xlnet"
        else {"dataset": {"sources": source}}
    )

    def resolved(**keys):
        return getattr(resolve({branch: {"preset": preset, **data, **keys}}), branch)

    assert resolved().recipe == recipe
    fast, original = (resolved(recipe=name) for name in ("fast", "original"))
    trainers = [
        each.train if branch == "xlnet" else each.stages.stage1 for each in (fast, original)
    ]
    assert [each.optimiser for each in trainers] == ["muon", "adamw"]
    # What judges a model is the same under both.
    for judge in ("records", "finetune") if branch == "xlnet" else ("evaluator", "scoring"):
        assert getattr(fast, judge) == getattr(original, judge)


def test_a_users_key_overrules_the_recipe():
    train = resolve({"xlnet": {"preset": "demo", "train": {"optimiser": "adamw"}}}).xlnet.train
    assert (train.optimiser, train.extra_targets > 0) == ("adamw", True)


@pytest.mark.parametrize("extra", [1, 10])
def test_extra_targets_join_the_records_own_and_leave_half_as_context(text_branch, extra):
    plain, trainable = task_of(text_branch), task_of(text_branch, extra_targets=extra)
    layout = trainable.layout
    for step in range(20):
        own, batch = (each.batch(step, trainable.rows) for each in (plain, trainable))
        marked, count = batch.inputs.is_masked, batch.targets_in_a_row
        assert layout.num_predict < count <= most_targets(layout.seq_len, layout.reuse_len)
        assert (marked >= own.inputs.is_masked).all()
        assert (marked.sum(1) == count).all()
        assert (marked[:, : layout.reuse_len].sum(1) == (count + 1) // 2).all()
        real = find_targets(batch.inputs.ids, marked, count).real
        assert real.sum() == batch.targets_in_whole_batch
        assert torch.equal(trainable.batch(step, range(1, 3)).inputs.is_masked, marked[1:3])


@torch.no_grad()
def test_the_last_validation_is_the_same_under_both_recipes_and_the_others_are_short(text_branch):
    original = task_of(text_branch).eval()
    fast = task_of(text_branch, extra_targets=1, validation_batches=1).eval()
    assert fast.validate()["targets"] <= fast.batch_size * fast.layout.num_predict
    assert fast.validate()["targets"] < original.validate()["targets"]
    fast.is_trained = True
    assert fast.validate() == original.validate()


def test_the_reported_loss_is_of_all_held_out_text(text_branch, tmp_path):
    short, whole = (
        text_branch.pretrain(tmp_path / str(batches), validation_batches=batches)
        for batches in (1, None)
    )
    assert short.facts == whole.facts
    first, other = (
        json.loads(each.file("history.json").read_text())["validations"][0]
        for each in (short, whole)
    )
    assert first != other


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_the_embeddings_rate_factor_scales_their_first_update_alone(
    text_branch, tmp_path, optimiser
):
    from surefoot.xlnet import weights

    def trained(steps, factor):
        changes = {"steps": steps, "warmup_steps": 0, "optimiser": optimiser, "weight_decay": 0}
        out = tmp_path / f"{steps}-{factor}"
        return weights.load(text_branch.pretrain(out, embedding_rate_factor=factor, **changes))

    start, usual, faster = (trained(*each).state_dict() for each in ((0, 1), (1, 1), (1, 3)))
    for name, weight in start.items():
        factor = 3 if name == "embedding.weight" else 1
        torch.testing.assert_close(faster[name] - weight, factor * (usual[name] - weight))
