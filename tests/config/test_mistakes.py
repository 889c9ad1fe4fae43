"""What the plan says of a config, before any job."""

import json
import shutil

import jsonschema
import numpy as np
import pytest
import yaml

from surefoot.config import manual
from surefoot.config.dotted import merged, nested
from surefoot.config.inputs.artifacts import DATASET_FILES, WORD_VECTOR_FILES
from surefoot.config.loading import misread_in
from surefoot.config.resolve import ConfigError, resolve

DEMO = {"xlnet": {"preset": "demo"}, "motion": {"preset": "demo"}}


def config_with(changes):
    config = DEMO
    for key, value in changes.items():
        config = merged(config, nested(key, value))
    return config


def mistakes_in(changes):
    with pytest.raises(ConfigError) as refusal:
        resolve(config_with(changes))
    return list(map(str, refusal.value.mistakes))


REFUSED = [
    (
        {"xlnet.records.num_predict": 85},
        ["85", "xlnet.records.seq_len", "xlnet.records.reuse_len", "use 11"],
    ),
    ({"xlnet.records.num_predict": 85, "xlnet.records.seq_len": 128}, ["85", "use 21"]),
    ({"xlnet.records.num_predict": 0}, ["0", "greater than or equal to 1"]),
    ({"xlnet.records.reuse_len": 62}, ["62", "xlnet.records.seq_len", "Use 32"]),
    ({"xlnet.records.reuse_len": 0}, ["0"]),
    ({"xlnet.records.batch_size": 7}, ["7", "xlnet.records.bi_data", "Use 8"]),
    (
        {"xlnet.records.batch_size": 8, "xlnet.records.num_core_per_host": 8},
        ["num_core_per_host", "Use 16"],
    ),
    ({"xlnet.records.mask_alpha": 1, "xlnet.records.mask_beta": 2}, ["xlnet.records.mask_beta"]),
    ({"xlnet.records.mask_beta": 0}, ["0"]),
    ({"xlnet.records.num_passes": 0}, ["0"]),
    ({"xlnet.records.num_pases": 20}, ["20", "Did you mean xlnet.records.num_passes?"]),
    ({"xlnet.records.use_tpu": False}, ["unknown setting"]),
    ({"xlnet.records.from_raw_text": False}, ["unknown setting"]),
    ({"xlnet.records.mem_len": 8}, ["belongs at xlnet.train.mem_len"]),
    ({"xlnet.train.batch_size": 8}, ["belongs at xlnet.records.batch_size"]),
    ({"xlnet.train.uncased": True}, ["belongs at xlnet.tokenizer.uncased"]),
    ({"xlnet.train.Learning-Rate": 0.1}, ["Did you mean xlnet.train.learning_rate?"]),
    ({"xlnet.model.n_token": 9}, ["unknown setting"]),
    ({"xlnet.model.d_embed": 9}, ["unknown setting"]),
    ({"xlnet.model.d_model": 33}, ["33", "odd"]),
    ({"xlnet.model.d_model": 30}, ["xlnet.model.n_head", "xlnet.model.d_head"]),
    ({"xlnet.model.ff_activation": "swish"}, ["'swish'", "'gelu_erf' or 'relu'"]),
    ({"xlnet.train.perm_size": 5}, ["5", "xlnet.records.reuse_len"]),
    ({"xlnet.train.perm_size": 64}, ["64", "xlnet.records.reuse_len"]),
    ({"xlnet.train.perm_size": 0}, ["0"]),
    ({"xlnet.train.save_steps": 0}, ["0"]),
    ({"xlnet.train.mem_len": -1}, ["-1"]),
    ({"xlnet.train.steps": True}, ["True", "number"]),
    ({"xlnet.train.learning_rate": float("nan")}, ["nan", "finite"]),
    ({"xlnet.train.decay_method": "step"}, ["'poly', 'cos' or 'wsd'"]),
    ({"xlnet.train.warmup_steps": 10, "xlnet.train.steps": 10}, ["xlnet.train.steps"]),
    ({"xlnet.train": 5}, ["section"]),
    ({"xlnet.preset": "huge"}, ["'huge'", "'base'"]),
    ({"xlnet.preset": ["demo"]}, ["'base'"]),
    ({"xlnet.corpus.files": ["nowhere/*.txt"]}, ["nowhere/*.txt", "matches no file"]),
    ({"xlnet.corpus.files": [], "xlnet.preset": "small"}, ["is missing"]),
    ({"xlnet.corpus.encoding": "utf-9"}, ["'utf-9'"]),
    ({"xlnet.tokenizer.path": "gone.model"}, ["gone.model does not exist"]),
    ({"xlnet.tokenizer.path": __file__}, ["not a SentencePiece model"]),
    ({"resources.xlnet.devices": 9}, ["9", "xlnet.records.batch_size"]),
    (
        {"resources.motion.devices": 2, "resources.motion.nodes": 20},
        ["each of 20 nodes", "needs a row"],
    ),
    ({"results": f"{__file__}/results"}, ["cannot be written"]),
    ({"motion.vae.layers": 4, "motion.vae.frames_per_latent": 0}, ["Use 5"]),
    ({"motion.vae.frames_per_latent": 6}, ["motion.vae.frames_per_token"]),
    ({"xlnet.finetune.table": "none.tsv"}, ["is not a file"]),
    ({"motion.vae.width": 30}, ["motion.vae.heads"]),
    ({"motion.stages.stage4": {}}, ["Did you mean motion.stages.stage"]),
    ({"motion.stages.stage3.tasks": ["caption"]}, ["Add bare_motion or motion"]),
    ({"motion.stages.stage3.warmup_steps": 9999}, ["motion.stages.stage3.steps"]),
    ({"motion.dataset.sources": [], "motion.preset": "small"}, ["is missing"]),
    ({"motion.dataset.test_share": 0.8}, ["motion.dataset.val_share"]),
    (
        {
            "motion.evaluator.word_vectors.path": None,
            "motion.evaluator.word_vectors.source": "glove",
        },
        ["glove"],
    ),
    (
        {"motion.text_model.width": 8, "motion.text_model.hub": "any"},
        ["no effect", "motion.text_model.hub"],
    ),
]


@pytest.mark.parametrize(
    ("changes", "words"), REFUSED, ids=[str(changes) for changes, _ in REFUSED]
)
def test_a_mistake_is_named_once_with_its_key_and_way_out(changes, words):
    (mistake,) = mistakes_in(changes)
    assert mistake.startswith(f"{next(iter(changes))}:")
    assert all(word in mistake for word in words), mistake


def test_all_mistakes_are_reported_together_even_within_one_section():
    changes = {
        "xlnet.records.num_predict": 85,
        "xlnet.records.batch_size": "many",
        "xlnet.train.lerning_rate": 0.1,
        "xlnet.model.d_model": 33,
        "motion.vae.width": 30,
        "sed": 1,
    }
    assert {mistake.split(":")[0] for mistake in mistakes_in(changes)} == set(changes)


def test_a_faulty_source_hides_no_mistake_of_another():
    sources = [
        {"path": "first", "captions": __file__, "upp": "z"},
        {"path": "second", "captions": "gone"},
    ]
    keys = {mistake.split(":")[0] for mistake in mistakes_in({"motion.dataset.sources": sources})}
    assert keys == {
        f"motion.dataset.sources.{end}" for end in ("0.upp", "0.path", "1.path", "1.captions")
    }


def test_a_branch_that_another_needs_and_the_papers_own_files_are_demanded():
    with pytest.raises(ConfigError, match=r"word_vectors.source: 'xlnet' needs the xlnet branch"):
        resolve({"motion": {"preset": "demo", "evaluator": {"word_vectors": {"source": "xlnet"}}}})
    keys = {mistake.split(":")[0] for mistake in mistakes_in({"motion.preset": "paper"})}
    assert keys == {
        "motion.dataset.sources",
        "motion.evaluator.path",
        "motion.evaluator.word_vectors.path",
    }


def test_a_key_that_stands_twice_is_a_mistake(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "xlnet:\n  train: {steps: 5}\n  model: {}\n  train: {clip: 1}\n"
    )
    (mistake,) = misread_in(tmp_path / "c.yaml")
    assert "xlnet.train: stands twice" in str(mistake)
    assert "lines 2 and 4" in str(mistake)


def test_values_follow_the_users_keys_before_the_preset():
    text = (
        "xlnet: {preset: base, corpus: {files: FILE}, records: {seq_len: 64}, model: {d_model: 96},"
    )
    text += " tokenizer: , train: {steps: 1000, learning_rate: 1e-3}}"
    xlnet = resolve(yaml.safe_load(text.replace("FILE", __file__))).xlnet
    assert (xlnet.records.reuse_len, xlnet.records.num_predict, xlnet.records.batch_size) == (
        32,
        11,
        32,
    )
    assert (xlnet.model.d_head, xlnet.train.warmup_steps, xlnet.train.learning_rate) == (
        8,
        80,
        0.001,
    )


def test_the_large_preset_has_the_published_settings():
    xlnet = resolve({"xlnet": {"preset": "large", "corpus": {"files": __file__}}}).xlnet
    assert (xlnet.records.seq_len, xlnet.records.reuse_len, xlnet.records.num_predict) == (
        512,
        256,
        85,
    )
    assert (xlnet.model.n_layer, xlnet.model.d_head, xlnet.train.warmup_steps) == (24, 64, 40_000)


def test_brought_records_settle_their_keys_and_a_contradiction_names_both_values(xlnet_reference):
    brought = {
        "xlnet.records.path": str(xlnet_reference / "records_uni/tfrecords"),
        "xlnet.tokenizer.path": str(xlnet_reference),
    }
    xlnet = resolve(config_with(brought | {"xlnet.records.seq_len": 32})).xlnet
    assert (xlnet.records.batch_size, xlnet.records.bi_data, xlnet.records.num_predict) == (
        3,
        False,
        6,
    )
    assert (xlnet.tokenizer.vocab_size, xlnet.tokenizer.uncased, xlnet.tokenizer.strip_marks) == (
        1000,
        True,
        True,
    )
    wrong = mistakes_in(
        brought | {"xlnet.records.seq_len": 64, "xlnet.tokenizer.vocab_size": 32000}
    )
    assert "xlnet.tokenizer.vocab_size: 32000 contradicts" in wrong[0]
    assert "has 1000" in wrong[0]
    assert "xlnet.records.seq_len: 64 contradicts" in wrong[1]
    assert "has 32" in wrong[1]


def test_an_artifact_among_the_outputs_cannot_be_brought(text_branch, tmp_path):
    own = shutil.copytree(text_branch.tokenizer, tmp_path / "xlnet/tokenizer")
    (mistake,) = mistakes_in({"results": str(tmp_path), "xlnet.tokenizer.path": str(own)})
    assert "among the outputs that this run replaces" in mistake


@pytest.mark.parametrize("path", manual.GENERATED, ids=lambda path: path.name)
def test_the_published_reference_is_that_of_the_code(path):
    assert path.read_text() == manual.GENERATED[path](), (
        "run: ./run python -m surefoot.config.manual"
    )


def test_an_editor_accepts_a_sound_config_and_marks_a_typo():
    schema = json.loads(manual.schema())
    jsonschema.validate(
        config_with({"xlnet.corpus.files": "*.txt", "xlnet.train.steps": 5}), schema
    )
    for changes in ({"xlnet.train.stepz": 5}, {"xlnet.train.steps": -1}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(config_with(changes), schema)


def test_kit_ml_takes_the_benchmarks_own_shortest_clip_and_statistics(tmp_path):
    for name in (
        "kit/text_mot_match/model/finest.tar",
        "kit/Comp_v6_KLD005/meta/mean.npy",
        "kit/Comp_v6_KLD005/meta/std.npy",
        *(f"glove/{name}" for name in WORD_VECTOR_FILES),
        *(f"KIT-ML/{name}" for name in (*DATASET_FILES, "texts/1.txt", "new_joint_vecs/1.npy")),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    evaluator = {"path": f"{tmp_path}/kit", "word_vectors": {"path": f"{tmp_path}/glove"}}
    motion = {"preset": "paper", "dataset": {"path": f"{tmp_path}/KIT-ML"}, "evaluator": evaluator}
    for features, frames in ((251, 24), (263, 40)):
        np.save(tmp_path / "KIT-ML/Mean.npy", np.zeros(features))
        assert resolve({"motion": motion}).motion.dataset.min_frames == frames


@pytest.mark.parametrize("preset", ["demo", "tiny", "language"])
def test_mlds_vae_is_stated_by_its_name_or_by_its_frames_alike(preset, takes):
    def vae(**settings):
        dataset = {"sources": {"path": str(takes), "captions": f"{takes}/captions.tsv"}}
        return resolve(
            {"motion": {"preset": preset, "dataset": dataset, "vae": settings}}
        ).motion.vae

    assert vae().architecture == "convolutional"
    assert vae(architecture="mld") == vae(frames_per_latent=0)
    assert vae(frames_per_latent=0).architecture == "mld"
    with pytest.raises(ConfigError, match=r"contradicts motion\.vae\.architecture"):
        vae(architecture="mld", frames_per_latent=8)
