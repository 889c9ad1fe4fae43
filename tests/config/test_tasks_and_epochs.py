"""A list of fine-tuning tasks, and `epochs` in place of `steps`."""

import pytest

from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.text import FinetuneSettings
from surefoot.config.variants import runs_of
from surefoot.errors import UserError
from surefoot.graph.context import Context
from surefoot.workflow.graph import graph_of

TASK = {"table": __file__}


def demo(**xlnet):
    return {"xlnet": {"preset": "demo", **xlnet}}


def steps_of(config, tmp_path):
    return graph_of(Context(resolve(config), tmp_path)).steps


def test_a_preset_and_a_variant_hold_for_each_task_of_a_list():
    tasks = [TASK | {"name": "a"}, TASK | {"name": "b", "steps": 7, "repeats": 3}]
    config = demo(finetune=tasks) | {"variants": {"v": {"xlnet.finetune.epochs": 2}}}
    assert [(t.steps, t.repeats) for t in resolve(config).xlnet.tasks] == [(100, 2), (7, 3)]
    assert [task.epochs for task in runs_of(resolve(config), config)["v"].xlnet.tasks] == [2, 2]


def test_a_task_keeps_its_results_when_it_joins_a_list(tmp_path):
    alone = steps_of(demo(finetune=TASK), tmp_path)
    listed = steps_of(
        demo(
            finetune=[TASK | {"name": n, "seed": len(n)} for n in ("ab",)] + [TASK | {"name": "c"}]
        ),
        tmp_path,
    )
    assert listed["judge_c"].key == alone["judge"].key != listed["judge_ab"].key


@pytest.mark.parametrize(
    ("xlnet", "key"),
    [
        ({"finetune": [TASK]}, "finetune.0.name"),
        ({"finetune": [TASK | {"name": "A"}, TASK | {"name": "a"}]}, "finetune.1.name"),
        ({"finetune": [TASK | {"name": "../up"}]}, "finetune.0.name"),
        ({"finetune": [{"name": "a"}]}, "finetune.0.table"),
        ({"finetune": [TASK | {"name": "a", "step": 3}]}, "finetune.0.step"),
        ({"finetune": [TASK | {"name": "a", "steps": 3, "epochs": 1}]}, "finetune.0.epochs"),
        ({"finetune": TASK | {"name": "a"}}, "finetune.name"),
        ({"finetune": []}, "finetune"),
        ({"train": {"steps": 3, "epochs": 1}}, "train.epochs"),
    ],
)
def test_a_mistake_is_named_once_by_its_key(xlnet, key):
    with pytest.raises(ConfigError) as failure:
        resolve(demo(**xlnet))
    assert [mistake.setting for mistake in failure.value.mistakes] == [f"xlnet.{key}"]


def test_epochs_train_as_the_steps_that_they_come_to(text_branch, tmp_path):
    assert dict(FinetuneSettings(epochs=2.5).in_steps(40)) == dict(FinetuneSettings(steps=100))
    files = text_branch.store.find(text_branch.steps["verify_records"]).facts["files"]
    batches = sum(file["batches"] for file in files if file["split"] == "train")
    by_epochs = text_branch.pretrain(tmp_path / "a", epochs=20 / batches, warmup_steps=None)
    assert by_epochs.digest == text_branch.pretrain(tmp_path / "b", steps=20, warmup_steps=1).digest
    with pytest.raises(UserError, match="come to 20 step"):
        text_branch.pretrain(tmp_path / "c", epochs=20 / batches, warmup_steps=20)


def test_more_epochs_go_on_from_a_checkpoint_only_if_the_warm_up_stays(tmp_path):
    def keys(**train):
        configs = (demo(train={"decay_method": "wsd", "epochs": n, **train}) for n in (1, 2))
        return {
            steps_of(c, tmp_path)["pretrain"].provenance.stable_keys["pretrain"] for c in configs
        }

    assert (len(keys(warmup_steps=5)), len(keys())) == (1, 2)
