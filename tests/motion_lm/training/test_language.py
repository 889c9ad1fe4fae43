"""The preset `language`: its text encoder, evaluator and spliced clips, and a model on new data."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from harness import TINY_MOTION, Steps, Study, run_step
from puppet import Puppet
from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.job import Forecast
from surefoot.captions.paraphrases import paraphrased
from surefoot.captions.reading import STATE_SIZE, Reading
from surefoot.captions.text_encoder import STATES, TextEncoder
from surefoot.config.dotted import merged
from surefoot.config.presets import ENGLISH_ENCODER, EVALUATORS_ENCODER
from surefoot.config.resolve import ConfigError, resolve
from surefoot.config.sections.motion import VaeShape
from surefoot.errors import UserError
from surefoot.evaluator.contrastive_training import near_equal
from surefoot.evaluator.opening import open_evaluator
from surefoot.evaluator.protocol import Replication
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import MotionData
from surefoot.motion_lm.generation.directing import Part, directed
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.training.spliced_clips import SplicedClips
from surefoot.motion_lm.vae.codec import Codec, new_vae
from surefoot.motion_lm.vae.feet import Feet
from surefoot.selftest.text_encoder import write_text_encoder
from surefoot.workflow.plan import Plan

BRIEF = {name: TINY_MOTION[name] for name in ("vae", "text_model", "stages")} | {
    "evaluator": {"contrastive": {"steps": 3, "width": 32}},
    "model": {"head_width": 32, "head_blocks": 1},
    "scoring": {"replications": 2, "multimodality": "none"},
}
GERMAN = "eine Person geht langsam im Kreis", "jemand hebt den linken Arm", "ein Mann springt hoch"


def with_encoder(encoder, **changes):
    own = {owner: {"text_encoder": {"path": str(encoder)}} for owner in ("evaluator", "model")}
    return {"motion": merged(merged(BRIEF, own), changes)}


def sources(takes, captions=None):
    return {"sources": [{"path": str(takes), "captions": str(captions or takes / "captions.tsv")}]}


def relabelled(takes, path, captions):
    names = sorted(take.stem for take in takes.glob("*.bvh"))
    rows = (f"{name}\t{captions[n % len(captions)]}\n" for n, name in enumerate(names))
    path.write_text("id\tcaption\n" + "".join(rows), encoding="utf-8")
    return sources(takes, path)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, takes):
    captions = (takes / "captions.tsv").read_text().splitlines()
    return write_text_encoder(tmp_path_factory.mktemp("encoder"), captions)


@pytest.fixture(scope="module")
def language(tmp_path_factory, encoder, dataset):
    config = with_encoder(encoder, dataset={"path": str(dataset)})
    return Steps(tmp_path_factory.mktemp("language"), config)


@pytest.fixture(scope="module")
def data(samples):
    return MotionData(Artifact.open(samples))


def test_by_default_the_evaluator_shares_no_encoder_and_no_paraphrase_with_the_model(
    takes, tmp_path
):
    steps = Steps(tmp_path, {"motion": {"dataset": sources(takes)}}).steps
    one, other = (node.config.settings for node in steps.values() if node.rule == "download")
    assert one["hub"] != other["hub"]
    assert all(re.fullmatch("[0-9a-f]{40}", each["revision"]) for each in (one, other))
    states = steps["evaluator"].inputs["captions"]
    assert states is not steps["stage3"].inputs["captions"]
    assert not states.config.settings["with_paraphrases"]


@pytest.mark.parametrize(
    ("keys", "of_evaluator", "of_model"),
    [
        ({"preset": "small"}, None, None),
        ({"evaluator": {"matching": {"steps": 5}}}, None, "pinned"),
        ({"model": {"text_encoder": {"hub": None}}}, "pinned", None),
        ({"model": {"text_encoder": {"hub": "some/other"}}}, "pinned", "main"),
        ({"vae": {"frames_per_latent": 0}}, "pinned", "pinned"),
    ],
)
def test_the_presets_choices_give_way_to_the_users(takes, keys, of_evaluator, of_model):
    motion = resolve({"motion": {"dataset": sources(takes), **keys}}).motion
    owners = (
        (motion.evaluator, of_evaluator, EVALUATORS_ENCODER),
        (motion.model, of_model, ENGLISH_ENCODER),
    )
    for owner, wanted, pinned in owners:
        revision = owner.text_encoder.revision if owner.text_encoder.is_set else None
        assert revision == (pinned["revision"] if wanted == "pinned" else wanted)
        assert owner.text_encoder.prefix == (pinned.get("prefix", "") if wanted == "pinned" else "")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text_encoder": {"hub": "a/b"}, "text_width": 8}, "text_width: has no effect with"),
        ({"contrastive": {"steps": 1}, "text_width": 8}, "contrastive: has no effect without"),
        ({"text_encoder": {"path": "nowhere"}}, "text_encoder.path: 'nowhere' cannot be used"),
    ],
)
def test_evaluator_keys_that_would_go_unread_are_refused(takes, keys, message):
    with pytest.raises(ConfigError, match=message):
        resolve({"motion": {"dataset": sources(takes), "evaluator": keys}})


@pytest.mark.parametrize("captions", [GERMAN, ("一个人向前走", "跳"), ("человек идёт", "прыжок")])
def test_the_plan_keeps_other_languages_from_an_english_encoder(takes, encoder, tmp_path, captions):
    dataset = relabelled(takes, tmp_path / "captions.tsv", captions)
    results = {"results": str(tmp_path / "results")}
    for config in ({"motion": {"dataset": dataset}}, with_encoder(encoder, dataset=dataset)):
        with pytest.raises(ConfigError, match=r"reads only English.*motion.preset to `small`"):
            Plan(config | results)
    assert Plan({"motion": {"dataset": dataset, "preset": "small"}} | results).jobs
    other = {"text_encoder": {"hub": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}}
    assert Plan({"motion": {"dataset": dataset, "evaluator": other, "model": other}} | results).jobs


def test_a_folder_with_another_kind_of_model_is_refused_in_the_plan(takes, encoder, tmp_path):
    other = shutil.copytree(encoder, tmp_path / "other")
    (other / "config.json").write_text('{"model_type": "gpt2", "n_embd": 8}')
    with pytest.raises(ConfigError, match="not those of a BERT-like encoder"):
        resolve(with_encoder(other, dataset=sources(takes)))


def test_english_labels_pass_the_plan(takes, tmp_path):
    dataset = relabelled(takes, tmp_path / "captions.tsv", ["salsa", "Walk_01", "tai chi", "waltz"])
    assert Plan({"motion": {"dataset": dataset}, "results": str(tmp_path / "results")}).jobs


@pytest.mark.parametrize("captions", [GERMAN, ("gehen", "laufen", "springen")])
def test_captions_that_the_encoder_cannot_read_stop_before_any_training(
    takes, encoder, tmp_path, captions
):
    dataset = relabelled(takes, tmp_path / "captions.tsv", captions)
    with pytest.raises(UserError, match=r"reads only English.*motion.preset to `small`"):
        Steps(tmp_path, with_encoder(encoder, dataset=dataset)).make("encode_captions")


def test_stored_token_states_are_those_of_transformers_centred_and_of_one_size(
    language, encoder, data
):
    from transformers import AutoModel, AutoTokenizer

    states = Artifact.open(language.make("encode_captions"))
    stored, caption = TextEncoder.of(states).knowing(states), next(data.annotations("test")).caption
    assert caption in stored.places
    tokenizer, network = (each.from_pretrained(encoder) for each in (AutoTokenizer, AutoModel))

    def theirs(text):
        return network(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach().numpy()

    centred = theirs(caption) - np.concatenate(list(map(theirs, Reading().centred_on))).mean(0)
    sizes = np.sqrt(np.square(centred).mean(1, keepdims=True))
    assert_allclose(stored.states([caption])[0], STATE_SIZE * centred / sizes, atol=2e-3)


def test_a_prefix_is_read_and_gets_no_states_of_its_own(encoder):
    plain, prefixed = (
        TextEncoder(encoder, Reading(prefix=p, centred_on=())) for p in ("", "someone ")
    )
    (states,), (whole,) = (
        prefixed.states(["walks forward"]),
        plain.states(["someone walks forward"]),
    )
    assert len(states) == len(plain.states(["walks forward"])[0])
    assert_array_equal(states[-3:], whole[-3:])


def test_a_rehearsal_encodes_few_captions_and_forecasts_the_size_of_all(
    language, tmp_path, monkeypatch
):
    monkeypatch.setattr("surefoot.mocap.augmenting.captioned.REHEARSED_SAMPLES", 64)
    real = Artifact.open(language.make("encode_model_captions")).file(STATES).stat().st_size
    forecast, made = Forecast(), {}
    for name in ("splice_clips", "encode_model_captions"):
        node = language.steps[name]
        job = Job(name, node.config, tmp_path / name, rehearsal=forecast)
        node.run(job, **language.store.arguments(node) | made)
        made = {"splices": job.out}
    rehearsed = (job.out / STATES).stat().st_size
    assert rehearsed < 0.75 * real
    assert rehearsed + forecast.more_bytes == pytest.approx(real, rel=0.25)


def test_no_stage_runs_the_text_encoder(language, monkeypatch):
    language.make("verify_evaluator")
    language.make("encode_model_captions")
    monkeypatch.setattr(TextEncoder, "_network", None)
    assert Artifact.open(language.make("stage1")).facts["has_text_encoder"]


DIRECTIONS = [
    ("Raises the LEFT arm", "raises the right arm"),
    ("walks forwards", "walks backwards"),
    ("turns clockwise", "turns counter-clockwise"),
    ("runs slowly", "runs quickly"),
]


@pytest.mark.parametrize(("one", "other"), DIRECTIONS)
def test_captions_of_opposite_directions_are_never_near_equal(encoder, one, other):
    alike = near_equal([one, other, f"{one}."], [TextEncoder(encoder).states([one])[0]] * 3)
    assert alike[0].tolist() == [True, False, True]


@pytest.mark.lengthy
def test_the_evaluator_learns_and_tells_real_clips_from_frozen_ones(
    encoder, dataset, data, tmp_path
):
    training = {"contrastive": {"steps": 60, "width": 64, "batch_size": 16}}
    config = with_encoder(encoder, dataset={"path": str(dataset)}, evaluator=training)
    evaluator = open_evaluator(Artifact.open(Steps(tmp_path, config).make("evaluator")))
    draw = Replication(evaluator, data, "train", 0)
    rows = draw.real_and_shuffled() | draw.decoys()
    assert rows["real"]["r_precision_3"] > 3 * rows["shuffled"]["r_precision_3"]
    assert rows["real"]["mm_dist"] < min(rows[name]["mm_dist"] for name in ("frozen", "reversed"))


def test_foot_steps_from_features_are_those_of_the_joints(data):
    clip = data.clip(data.all["train"][0])
    steps = Feet(data.statistics).steps(torch.from_numpy(data.statistics.normalise(clip))[None])[0]
    feet = recover_joints(clip, data.skeleton)[:, list(data.skeleton.contacts)][..., ::2]
    assert_allclose(steps.norm(dim=-1), np.linalg.norm(np.diff(feet, axis=0), axis=-1), atol=1e-5)


def test_the_foot_that_bears_the_weight_stays_in_its_place(data):
    vae = new_vae(VaeShape(root_follows_feet=True), data.statistics)
    with torch.no_grad():
        vae.to_support.bias.view(vae.shape.frames_per_token, -1)[:, 0] = 100
    (clip,) = Codec(vae, data.statistics).decode([np.ones((5, vae.shape.latent), np.float32)], [40])
    first, *_, last = recover_joints(clip, data.skeleton)[:, list(data.skeleton.contacts)].swapaxes(
        0, 1
    )
    assert np.ptp(first[:, ::2], axis=0).max() < 1e-4 < np.ptp(last[:, ::2], axis=0).max()


def test_a_paraphrase_changes_the_subject_and_the_place_and_nothing_of_the_motion():
    caption = "a person slowly runs backwards, and quickly kicks forward with the left leg."
    rng = np.random.default_rng(0)
    wordings = [paraphrased(caption, rng) for _ in range(200)]
    assert sum(wording.startswith("a person") for wording in wordings) < 50
    assert 50 < sum(wording.rstrip(".").endswith("left leg") for wording in wordings) < 150
    same = (
        r"(slowly|unhurriedly) runs (backwards?|in reverse), and (quickly|rapidly|swiftly|speedily)"
        r" kicks (forwards?|ahead) with the left leg"
    )
    assert all(re.search(same, wording) for wording in wordings)
    for kept in ("a drunk man staggers", "jemand geht", "the person's arm rises"):
        assert paraphrased(kept, rng) == kept


def test_spliced_clips_are_drawn_at_their_shares_with_their_captions(language):
    clips, rng = (
        SplicedClips.of(Artifact.open(language.make("encode_splices"))),
        np.random.default_rng(0),
    )
    drawn = [clips.draw({"joined": 0.2, "described": 0.5}, rng) for _ in range(1000)]
    joined = {caption for caption, *_ in clips.index["joined"]}
    assert 250 < drawn.count(None) < 350
    assert 150 < sum(each[0].caption in joined for each in drawn if each) < 250
    assert {each[1].shape[1:] for each in drawn if each} == {(2, language.study.motion.vae.latent)}


def test_only_the_first_stage_teaches_the_attribute_classifier(language, tmp_path):
    def weights(folder):
        head = MotionModel.of(Artifact.open(folder)).network.head
        return [
            torch.cat([w.flatten() for w in each.parameters()])
            for each in (head.classifier, head.attribute_embed)
        ]

    (taught, embedding), (later, later_embedding) = map(
        weights, map(language.make, ("stage1", "stage3"))
    )
    assert torch.equal(taught, later)
    assert not torch.equal(embedding, later_embedding)
    config, inputs = language.job("stage1", "stage", attribute_weight=0)
    run_step("motion.stage", tmp_path / "untaught", config, **inputs)
    assert not torch.equal(taught, weights(tmp_path / "untaught")[0])


def test_kinematics_stand_beside_the_learned_latents_and_change_no_decoded_frame(language):
    codec, clip = Codec.of(Artifact.open(language.make("vae"))), Puppet().walk(8).clip
    (latents,), learned = codec.encode([clip]), codec.vae.shape.latent_width
    standing, *_, walking = latents[: len(latents) // 2, 0, learned + 2]
    assert standing < 0 < walking
    assert not latents[:, 1, learned:].any()
    changed = latents[:, 0].copy()
    changed[:, learned:] = 0
    assert_array_equal(*codec.decode([latents[:, 0], changed], [len(clip)] * 2))


def test_a_model_folder_alone_reads_new_sentences(language, tmp_path):
    folder = shutil.copytree(language.make("stage3"), tmp_path / "model")
    model = MotionModel.of(Artifact.open(folder))
    first, again, other = (
        model.generate([text], [40], np.random.default_rng(0))[0]
        for text in ("somebody ambles off", "somebody ambles off", "somebody hops [SEP] {twice}")
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_second_order_solver_ends_nearer_to_a_flows_true_end(language):
    head = MotionModel.of(Artifact.open(language.make("stage3"))).network.head
    assert head.solver == "adams_bashforth"
    errors = {}
    for head.solver in ("euler", "adams_bashforth"):
        end = head.sample(lambda latents, _: latents, iter([torch.ones(1)]))
        errors[head.solver] = abs(end.item() - np.exp(-1))
    assert errors["adams_bashforth"] < errors["euler"] / 3


def test_a_guided_timeline_takes_fresh_noise_only_where_it_is_steered(language, monkeypatch):
    model = MotionModel.of(Artifact.open(language.make("stage1")))
    model, seen = replace(model, usage=replace(model.usage, guidance=2)), []

    def at_rest(noisy, step):
        seen.append(noisy)
        return torch.zeros_like(noisy)

    monkeypatch.setattr(MotionModel, "predictor", lambda *_: at_rest)
    for steer in (None, lambda clean: clean):
        seen.clear()
        directed(model, [Part("walks", 40), Part("runs", 40)], np.random.default_rng(0), steer)
        assert torch.allclose(seen[0], seen[-1], atol=1e-4) == (steer is None)


def test_stages_without_steps_have_no_clips_spliced_for_them(language, encoder, dataset, tmp_path):
    idle = {name: {"steps": 0} for name in BRIEF["stages"]}
    config = with_encoder(encoder, dataset={"path": str(dataset)}, stages=idle)
    splicing = {"splice_clips", "encode_splices"}
    assert splicing <= set(language.steps)
    assert splicing.isdisjoint(Steps(tmp_path, config).steps)


def test_a_model_of_a_later_format_is_refused(language, monkeypatch):
    vae = Artifact.open(language.make("vae"))
    monkeypatch.setattr("surefoot.motion_lm.vae.codec.FORMAT_VERSION", 1)
    with pytest.raises(UserError, match="newer surefoot"):
        Codec.of(vae)


@pytest.mark.lengthy
def test_a_brought_model_trains_on_other_clips_and_is_scored_beside_itself(
    language, takes, tmp_path, monkeypatch
):
    monkeypatch.setattr("surefoot.motion_lm.training.stage_job.REPLAYED_CLIPS", 24)
    model, evaluator = language.make("stage3"), language.make("evaluator")
    motion = {
        "dataset": sources(takes) | {"mirror": False},
        "model": {"path": str(model)},
        "evaluator": {"path": str(evaluator)},
        "stages": {name: {"steps": 2, "batch_size": 4} for name in ("stage1", "stage3")},
        "scoring": BRIEF["scoring"],
    }
    steps = Steps(tmp_path, {"motion": motion})
    assert [stage.steps for _, stage in steps.study.motion.stages] == [2, 0, 0, 2]
    assert not any(node.rule == "download" for node in steps.steps.values())
    scores = Artifact.open(steps.make("evaluate")).facts
    assert list(scores["rows"])[-3:] == ["brought", "stage1", "stage3"]
    assert scores["evaluator"] == Artifact.open(evaluator).digest
    trained, samples = steps.make("stage3"), steps.make("verify_dataset")
    assert (samples / "Std.npy").read_bytes() != (model / "Std.npy").read_bytes()
    for name in ("Mean.npy", "Std.npy", "vae.safetensors", "tokenizer.json", "model.safetensors"):
        is_kept = (trained / name).read_bytes() == (model / name).read_bytes()
        assert is_kept == (name != "model.safetensors")

    data, rng = MotionData(Artifact.open(samples)), np.random.default_rng(1)
    real, pose = data.windows(data.training_motions, rng), data.skeleton.pose
    as_brought, fitted = (
        np.concatenate(
            MotionModel.of(Artifact.open(folder)).codec.reconstruct(real, np.random.default_rng(0))
        )
        - np.concatenate(real)
        for folder in (steps.make("bring_model"), trained)
    )
    assert np.abs(fitted.mean(0)[pose]).mean() < np.abs(as_brought.mean(0)[pose]).mean() / 5
    assert np.array_equal(*(np.delete(errors, pose, 1) for errors in (as_brought, fitted)))


def test_a_model_of_its_own_vaes_dataset_has_no_pose_offset(language):
    assert MotionModel.of(Artifact.open(language.make("stage3"))).codec.pose_offset is None


@pytest.mark.lengthy
def test_the_default_downloads_in_prepare_and_then_needs_no_hub(dataset, tmp_path):
    study = Study(tmp_path / "study").configure(motion=BRIEF | {"dataset": {"path": str(dataset)}})
    study.run("prepare")
    status, screen = study.attempt(HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path / "no cache"))
    assert status == 0, screen
    methods = (study.results / "report.html").read_text()
    assert "frozen sentence encoder" in methods
    assert "A classifier, trained on descriptions of spliced clips" in methods
    assert (study.results / "motion/model/text_encoder/model.safetensors").exists()
