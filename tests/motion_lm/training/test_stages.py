"""The stages, and the defects of MotionGPT3 that they must not have."""

import re
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from harness import MotionBranch, build_dataset, run_step, verify_dataset
from surefoot.artifacts import Artifact
from surefoot.artifacts.manifest import step_config
from surefoot.captions.annotations import Annotation
from surefoot.config.inputs.artifacts import GPT2_FILES
from surefoot.config.resolve import resolve
from surefoot.config.sections.motion import Stages
from surefoot.errors import UserError
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.network.diffusion import DiffusionHead
from surefoot.motion_lm.network.gpt2 import load_gpt2, load_vocabulary
from surefoot.motion_lm.network.packing import pack
from surefoot.motion_lm.prompts.phrasings import MOTION_SLOT, OBJECTIVES, text_slots
from surefoot.motion_lm.prompts.vocabulary import MOST_TOKENS, OUTPUT
from surefoot.motion_lm.training import validation
from surefoot.motion_lm.training.stage import StageTraining
from surefoot.motion_lm.vae.latents import PIECES
from surefoot.runner.sequences import PackedSequences
from surefoot.store.hub import commit_of


@pytest.fixture
def tasks_seen(monkeypatch):
    seen, start = [], StageTraining.start
    monkeypatch.setattr(
        StageTraining, "start", lambda self, rows: (seen.append(self), start(self, rows))
    )
    return seen


def weights_of(artifact, name="model"):
    return load_file(artifact.file(f"{name}.safetensors"))


def test_a_stage_starts_from_the_one_before_whatever_its_guidance(motion_branch, stages, tmp_path):
    untrained = motion_branch.stage(
        tmp_path / "out", "stage2_align", inputs={"start": stages["stage1"].folder}, steps=0
    )
    assert_close(weights_of(untrained), weights_of(stages["stage1"]), rtol=0, atol=0)


def test_the_text_branch_and_the_vae_stay_frozen_until_a_stage_says_otherwise(
    motion_branch, stages
):
    text = {
        f"backbone.text.{k}": v for k, v in load_gpt2(motion_branch.text_model).state_dict().items()
    }
    for name, stage in stages.items():
        weights = weights_of(stage)
        assert {torch.equal(weights[key], value) for key, value in text.items()} == {
            name != "stage3"
        }
        assert_close(
            weights_of(stage, "vae"), weights_of(Artifact.open(motion_branch.vae)), rtol=0, atol=0
        )
    first, second = weights_of(stages["stage1"]), weights_of(stages["stage2_align"])
    assert not torch.equal(first["backbone.delimiters"], second["backbone.delimiters"])


def test_frozen_parts_have_no_dropout_gradient_or_optimiser_state(samples, tmp_path, tasks_seen):
    MotionBranch(tmp_path, samples, vae={"dropout": 0.5}).stage(tmp_path / "out", "stage1")
    task = tasks_seen[0].train()
    assert not any(module.training for module in task.model.codec.vae.modules())
    optimised = {
        weight for group in task.optimiser(task.settings).param_groups for weight in group["params"]
    }
    assert not optimised & {
        *task.network.backbone.text.parameters(),
        *task.model.codec.vae.parameters(),
    }


def test_each_stage_is_scored_with_a_prompt_that_it_trained_on(stages):
    for name, stage in Stages():
        trained_on = [prompt for task in stage.tasks for prompt in OBJECTIVES[task].prompts]
        assert set(MotionModel.of(stages[name]).usage.prompts.values()) <= set(trained_on)


def test_every_task_of_the_config_has_wording_whose_slots_all_fill(stages):
    vocabulary, slots = MotionModel.of(stages["stage3"]).vocabulary, text_slots("a walk", 45, 20)
    assert {task for _, stage in Stages() for task in stage.tasks} == set(OBJECTIVES)
    for prompts, answers in OBJECTIVES.values():
        for prompt in prompts:
            for answer in answers:
                exchange = vocabulary.exchange(prompt, answer, slots)
                assert {*exchange.reads, *exchange.writes} <= set(PIECES)
                assert len(exchange.writes) == len(MOTION_SLOT.findall(answer))
                assert 0 not in exchange.ids  # <unk>


@pytest.mark.parametrize(
    "caption", ["<motion> {frames} <sep> <eod>", "walks on and on " * 400, "走" * 9000], ids=len
)
def test_any_caption_stays_text_and_leaves_room_for_the_motion(stages, caption):
    vocabulary = MotionModel.of(stages["stage3"]).vocabulary
    exchange = vocabulary.exchange("{caption}", "<motion>", {"caption": caption})
    assert len(exchange.ids) <= MOST_TOKENS
    assert (exchange.reads, exchange.ids.count(vocabulary.size + OUTPUT)) == ([], 4)
    assert exchange.ids.count(vocabulary.end_of_text) == 1


def test_a_caption_that_is_cut_gets_a_notice(dataset, tmp_path):
    wordy = shutil.copytree(dataset, tmp_path / "wordy")
    (wordy / "manifest.json").unlink()
    name = (wordy / "train.txt").read_text().split()[0]
    (wordy / f"texts/{name}.txt").write_text(Annotation.of("walks forward, " * 100).line())
    branch = MotionBranch(tmp_path, verify_dataset(tmp_path / "samples", wordy))
    (notice,) = branch.stage(tmp_path / "stage", "stage1").manifest.notices
    assert notice.startswith(f"1 training caption(s), such as that of {name}, do not fit into 192")


def test_two_input_motions_each_fill_their_own_block(stages):
    model = MotionModel.of(stages["stage3"])
    exchange = model.vocabulary.exchange("<head><gap><tail>", "<motion>", {})
    packed, read = pack([exchange.ids], model.vocabulary.size), torch.randn(5, 12)
    before, _ = model.network(packed, read, PackedSequences.of([2, 3]))
    after, _ = model.network(packed, torch.cat([read[:2], -read[2:]]), PackedSequences.of([2, 3]))
    # The text tokens are the delimiters: the first block's two, then the second's.
    assert_close(after[:3], before[:3])
    assert not torch.allclose(after[3], before[3])


def test_the_network_sees_latents_of_unit_spread_and_its_samples_are_scaled_back(
    motion_branch, tmp_path, tasks_seen, monkeypatch
):
    motion_branch.stage(tmp_path / "out", "stage1", batch_size=300, steps=1)
    task, clip = tasks_seen[0], tasks_seen[0].data.clip(tasks_seen[0].data.splits["train"][0])
    assert task.batch(0, range(300)).written.std().item() == pytest.approx(1, abs=0.03)
    latent = task.model.codec.encode([clip])[0][:, 0]
    monkeypatch.setattr(
        DiffusionHead, "sample", lambda *_: torch.tensor(latent * task.model.usage.latent_scale)
    )
    generated = task.model.generate(["any"], [len(clip)], np.random.default_rng(0))
    assert_close(generated, task.model.codec.decode([latent], [len(clip)]))


def test_a_clips_latents_and_its_motion_do_not_depend_on_the_rest_of_the_batch(stages, samples):
    data, model = MotionData(Artifact.open(samples)), MotionModel.of(stages["stage3"])
    long = data.clip(data.splits["train"][0])
    (alone,), (beside, other) = (
        model.codec.encode(each) for each in ([long[:21]], [long[:21], long])
    )
    assert_close(beside, alone, rtol=0, atol=1e-4)
    together = model.codec.decode([alone[:, 0], other[:, 0]], [21, len(long)])
    assert_close(together[0], model.codec.decode([alone[:, 0]], [21])[0], rtol=0, atol=1e-4)
    head, latents = model.network.head, torch.randn(1, 8, 12)
    steps, condition = torch.full((1, 2), 500), torch.randn(2, 64)
    two, one = PackedSequences.of([3, 5]), PackedSequences.of([3])
    both = head(latents, steps, head.conditioning(condition, None, two), two)
    first = head.conditioning(condition[:1], None, one)
    assert_close(both[:, :3], head(latents[:, :3], steps[:, :1], first, one))


def test_a_stage_hands_on_its_best_checkpoint_and_the_guidance_that_validates_best(
    motion_branch, tmp_path, monkeypatch
):
    distances, seen = iter([3.0, 1.0, 2.0]), []

    def validate(task):
        seen.append(task.network.null_condition.detach().clone())
        return {"distance": next(distances)}

    def score(guidance, draw):
        assert set(draw.samples) == set(draw.data.splits["val"])
        return {"distance": abs(guidance - 2.5)}

    monkeypatch.setattr(StageTraining, "validate", validate)
    monkeypatch.setattr(StageTraining, "combine_validations", lambda task, parts: parts[0])
    monkeypatch.setattr(MotionModel, "generate", lambda model, *_: model.usage.guidance)
    monkeypatch.setattr(validation, "_of_motions", score)
    stage = motion_branch.stage(
        tmp_path / "out", "stage1", save_steps=1, batch_size=64, guidance=[1, 2.5, 4]
    )
    assert [torch.equal(weights_of(stage)["null_condition"], w) for w in seen] == [
        False,
        True,
        False,
    ]
    assert MotionModel.of(stage).usage.guidance == 2.5


def test_other_test_clips_change_no_weight_and_no_choice(motion_branch, stages, dataset, tmp_path):
    changed = shutil.copytree(dataset, tmp_path / "dataset")
    (changed / "manifest.json").unlink()
    for name in (changed / "test.txt").read_text().split():
        clip = changed / f"new_joint_vecs/{name}.npy"
        np.save(clip, np.load(clip)[:3:-1])
        (changed / f"texts/{name}.txt").write_text("a zebra quacks#a/X zebra/X quacks/X#0.0#0.0\n")
    other = MotionBranch(tmp_path, verify_dataset(tmp_path / "samples", changed))
    assert Artifact.open(other.samples).digest != Artifact.open(motion_branch.samples).digest
    assert Artifact.open(other.evaluator).digest == Artifact.open(motion_branch.evaluator).digest
    for ours, theirs in zip(stages.values(), other.all_stages(tmp_path).values(), strict=True):
        assert ours.manifest.checksums == theirs.manifest.checksums


def test_a_fault_in_the_diffusion_loss_is_never_swallowed(motion_branch, tmp_path, monkeypatch):
    monkeypatch.setattr(
        DiffusionHead, "losses", lambda _, latents, *rest: latents[:, 0] * torch.nan
    )
    with pytest.raises(UserError, match="not finite in any step"):
        motion_branch.stage(tmp_path / "out", "stage3")


def test_a_copied_model_folder_generates_the_same_for_the_same_seed(stages, tmp_path):
    copy = Artifact.open(shutil.copytree(stages["stage3"].folder, tmp_path / "model"))
    first, again, other = (
        MotionModel.of(folder).generate(["walks", "bows"], [41, 80], np.random.default_rng(seed))
        for folder, seed in ((stages["stage3"], 0), (copy, 0), (copy, 1))
    )
    assert [clip.shape for clip in first] == [(41, 263), (80, 263)]
    assert_close(first, again, rtol=0, atol=0)
    assert not np.allclose(first[0], other[0])


def test_parts_made_with_another_vae_or_another_evaluator_are_refused(
    motion_branch, stages, takes, tmp_path
):
    samples = verify_dataset(tmp_path / "samples", build_dataset(tmp_path, [takes], seed=1))
    other = MotionBranch(tmp_path, samples)
    with pytest.raises(UserError, match=r"stage1 does not match this run: its vae"):
        other.stage(tmp_path / "out", "stage3", inputs={"start": stages["stage1"].folder})
    with pytest.raises(UserError, match=r"verify_evaluator/\w+ does not match .* its evaluator"):
        motion_branch.stage(tmp_path / "out", "stage1", inputs={"evaluator": other.evaluator})


def test_the_text_model_is_a_gpt2_and_loads_strictly(motion_branch, tmp_path):
    from transformers import GPT2LMHeadModel

    ids = [5, 20, 31, 44, 7]
    theirs = GPT2LMHeadModel.from_pretrained(motion_branch.text_model).eval()
    expected = theirs(torch.tensor([ids]), labels=torch.tensor([ids])).loss
    ours = load_gpt2(motion_branch.text_model)
    assert_close(ours(pack([ids], ours.shape.vocab_size)) / 4, expected)

    brought = shutil.copytree(motion_branch.text_model, tmp_path / "gpt2")
    theirs.save_pretrained(brought)
    settings = resolve({"motion": {"preset": "demo", "text_model": {"path": str(brought)}}}).motion
    wanted = step_config(1, 0, text_model=settings.text_model)
    inputs = {"dataset": motion_branch.samples}
    adopted = run_step(
        "motion.text_model", tmp_path / "adopted", wanted, start=brought / "config.json", **inputs
    )
    assert_close(load_gpt2(adopted).state_dict(), ours.state_dict(), rtol=0, atol=0)
    weights = load_file(brought / "model.safetensors")
    del weights["transformer.h.0.ln_2.bias"]
    save_file(weights, brought / "model.safetensors")
    with pytest.raises(UserError, match=r"has no h.0.ln_2.bias"):
        load_gpt2(brought)


@pytest.mark.slow
def test_a_gpt2_from_the_hub_computes_what_transformers_computes(tmp_path):
    from transformers import AutoTokenizer, GPT2LMHeadModel

    asked = {"section": "motion.text_model", "revision": "main", "files": [[f] for f in GPT2_FILES]}
    commit = commit_of("distilbert/distilgpt2", "main")
    assert re.fullmatch("[0-9a-f]{40}", commit)
    folder = run_step(
        "download",
        tmp_path / "gpt2",
        step_config(1, hub="distilbert/distilgpt2", commit=commit, **asked),
    )
    ids = load_vocabulary(folder).exchange("A person", "walks.", {}).ids
    assert AutoTokenizer.from_pretrained(folder).decode(ids) == "A person \n walks.<|endoftext|>"
    expected = GPT2LMHeadModel.from_pretrained(folder)(
        torch.tensor([ids]), labels=torch.tensor([ids])
    )
    assert_close(load_gpt2(folder)(pack([ids], 50257)) / (len(ids) - 1), expected.loss)
    with pytest.raises(UserError, match=r"motion.text_model.hub: config.json of 'not a name'"):
        run_step(
            "download", tmp_path / "none", step_config(1, hub="not a name", commit=None, **asked)
        )
