"""The steps of the motion branch."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from surefoot.artifacts.drawn_splits import EARLIER_SPLITS, PINNED
from surefoot.artifacts.manifest import MANIFEST, Artifact
from surefoot.artifacts.scores import SUFFIXES
from surefoot.config.brought import GPT2_FILES, EvaluatorFiles
from surefoot.config.motion import MotionSettings
from surefoot.graph.context import Context
from surefoot.graph.files import DATASET, EVALUATOR
from surefoot.graph.node import Input, Node
from surefoot.graph.settings import Setting

MotionNode = partial(Node, runtime="motion")
WORD_VECTORS = "motion.evaluator.word_vectors"


def needs_tags(motion: MotionSettings) -> bool:
    """Only GloVe's evaluators need plain captions tagged."""
    reads_tags = motion.evaluator.word_vectors.source == "glove"
    if motion.evaluator.path:
        ours = Artifact.find(EvaluatorFiles.under(motion.evaluator.path).weights.parent)
        reads_tags = not ours or ours.facts["reads_tags"]
    return reads_tags and bool(not motion.dataset.path or Artifact.find(Path(motion.dataset.path)))


def _samples(given: Context, motion: MotionSettings) -> Node:
    megabytes, shards = given.megabytes("motion"), given.shards("motion")
    whole = partial(Node, minutes=10 + megabytes / 200, gb=2 + megabytes / 1000)
    demo, of_splits = (
        Node("demo_mocap", "motion.demo_mocap", 1),
        ("val_share", "test_share", "seed"),
    )
    imported = Node(
        "import_mocap", "motion.import_mocap", 4,
        settings={"dataset": given.setting("motion.dataset", without=of_splits)},
        inputs={"demo": demo if motion.uses_demo_mocap else None},
        files=given.captures,
        shards=shards, minutes=10 + megabytes / shards / 20,
    )  # fmt: skip
    dataset = given.files(DATASET) or whole(
        "dataset", "motion.dataset", 2, rule="build_dataset",
        settings={"dataset": given.setting("motion.dataset")},
        inputs={"imported": imported},
        folders={"joint_maps": "motion", "pinned": PINNED},
        public={"motion/dataset": ""},
    )  # fmt: skip
    if isinstance(dataset, Node) and (earlier := given.earlier_splits(dataset)):
        dataset = replace(dataset, settings={**dataset.settings, EARLIER_SPLITS: earlier})
    tags = Node(
        "tag_captions", "motion.tag_captions", 1, inputs={"dataset": dataset}, runtime="tagger"
    )
    tagged = needs_tags(motion)
    return whole(
        "verify_dataset", "motion.verify_dataset", 3,
        settings={"min_frames": given.setting("motion.dataset.min_frames")},
        inputs={"dataset": dataset, "tags": tags if tagged else None},
    )  # fmt: skip


def _word_vectors(
    given: Context, motion: MotionSettings, samples: Node, text: dict[str, Node]
) -> Node:
    settings = given.setting(WORD_VECTORS)
    vectors = MotionNode(
        "word_vectors", "word_vectors", 1,
        seed=motion.evaluator.seed,
        settings={"word_vectors": settings},
        inputs={"dataset": samples},
        files=[given.files(f"{WORD_VECTORS}.path")],
        understudy=True,
    )  # fmt: skip
    if motion.evaluator.word_vectors.source != "xlnet":
        return vectors
    # The rehearsal does not wait for XLNet: random vectors of the same width stand in for its own.
    width = {"width": given.setting("xlnet.model.d_model").value}
    return replace(
        vectors,
        inputs={"dataset": samples, "xlnet": text["pretrain"], "tokenizer": text["tokenizer"]},
        understudy=replace(
            vectors, settings={"word_vectors": Setting(WORD_VECTORS, settings.value | width)}
        ),
    )


def _evaluator(
    given: Context, motion: MotionSettings, samples: Node, text: dict[str, Node]
) -> Node:
    node = partial(MotionNode, "evaluator", public={"motion/evaluator": ""})
    if brought := given.files(EVALUATOR):
        glove = f"{WORD_VECTORS}.path"
        return node(
            "motion.bring_evaluator", 2, rule="bring_evaluator",
            settings={"path": given.setting(EVALUATOR), "word_vectors": given.setting(glove)},
            files=[brought, given.files(glove)],
        )  # fmt: skip
    return node(
        "motion.evaluator", 2, rule="train_evaluator",
        seed=motion.evaluator.seed,
        settings={"evaluator": given.setting("motion.evaluator", without=["word_vectors"])},
        inputs={"dataset": samples, "word_vectors": _word_vectors(given, motion, samples, text)},
        devices="one",
        trainings={name: f"motion.evaluator.{name}" for name in ("movement", "matching")},
    )  # fmt: skip


def _vae(given: Context, samples: Node) -> Input:
    node = partial(MotionNode, "vae", inputs={"dataset": samples}, public={"motion/vae": ""})
    own = given.files("motion.vae.path")
    if own and own.path.name == MANIFEST:
        return own
    if files := own or given.files("motion.model.path"):
        return node(
            "motion.bring_vae", 1, rule="bring_vae",
            settings={
                "path": given.setting(files.setting),
                "heads": given.setting("motion.vae.heads"),
            },
            files=[files],
            gb=2 + 2 * files.megabytes / 1000,
        )  # fmt: skip
    return node(
        "motion.vae", 2, rule="train_vae",
        seed=given.study.seed,
        settings={"vae": given.setting("motion.vae")},
        devices="all", trainings={"vae": "motion.vae"},
    )  # fmt: skip


def _gpt2_or_tokenizer(given: Context, samples: Node) -> Input:
    corpus = Node("caption_corpus", "motion.caption_corpus", 2, inputs={"dataset": samples})
    size = given.setting("motion.text_model", only=["vocab_size"])
    return (
        given.download("gpt2", "motion.text_model", [[name] for name in GPT2_FILES])
        or given.files("motion.text_model.path")
        or Node(
            "caption_tokenizer", "text.tokenizer", 1,
            settings={
                "tokenizer": Setting(
                    size.key, size.value | {"uncased": True, "character_coverage": 1}
                ),
                "key": "motion.text_model.vocab_size",
                "exact": False,
            },
            inputs={"corpus": corpus},
        )
    )  # fmt: skip


def _first_start(given: Context, samples: Node, vae: Input) -> Node:
    """What stage 1 starts from: a text model, or a whole model that the user brings."""
    start = _gpt2_or_tokenizer(given, samples)
    if files := given.files("motion.model.path"):
        return MotionNode(
            "bring_model", "motion.bring_model", 1,
            settings={
                name: given.setting(f"motion.model.{name}")
                for name in ("path", "dropout", "latent_scale")
            },
            inputs={"vae": vae, "gpt2": None if files.path.name == MANIFEST else start},
            files=[files],
            gb=4 + 3 * files.megabytes / 1000,
        )  # fmt: skip
    return MotionNode(
        "text_model", "motion.text_model", 2, rule="train_text_model",
        seed=given.study.seed,
        settings={"text_model": given.setting("motion.text_model")},
        inputs={"dataset": samples, "start": start},
        public={"motion/text_model": ""},
        devices="all", trainings={"text_model": "motion.text_model"},
    )  # fmt: skip


def motion_branch(
    given: Context, motion: MotionSettings, text: dict[str, Node]
) -> dict[str, list[Node]]:
    """Returns the last steps of each target. `text` holds the text branch's steps by name."""
    samples = _samples(given, motion)
    scoring = {"dataset": samples, "evaluator": _evaluator(given, motion, samples, text)}
    check = MotionNode(
        "verify_evaluator", "motion.verify_evaluator", 2,
        inputs=scoring, understudy=True, minutes=20, gb=4,
    )  # fmt: skip
    vae = _vae(given, samples)
    latents = MotionNode(
        "latents", "motion.latents", 2, inputs={"dataset": samples, "vae": vae}, devices="one"
    )
    names, models = [name for name, _ in motion.stages], [_first_start(given, samples, vae)]
    for name in names:
        stage = MotionNode(
            name, "motion.stage", 2,
            seed=given.study.seed,
            settings={
                "stage": given.setting(f"motion.stages.{name}"),
                "model": given.setting("motion.model", without=("path", "latent_scale")),
            },
            inputs={"vae": vae, "latents": latents, "start": models[-1], **scoring, "check": check},
            public={f"motion/{'model' if name == names[-1] else name}": ""},
            devices="all", trainings={name: f"motion.stages.{name}"},
        )  # fmt: skip
        models.append(stage)
    bert_files = [[name] for name in (*GPT2_FILES, "tokenizer_config.json")]
    bertscore = given.download("bertscore", "motion.scoring.bertscore", bert_files)
    scores = MotionNode(
        "evaluate", "motion.evaluate", 2,
        seed=given.study.seed,
        settings={"stages": names, "scoring": given.setting("motion.scoring")},
        inputs={"stages": models[1:], "vae": vae, **scoring, "bertscore": bertscore},
        public={f"motion/metrics{suffix}": f"metrics{suffix}" for suffix in SUFFIXES},
        devices="one",
    )  # fmt: skip
    return {"motion_dataset": [samples], "motion_evaluator": [check], "motion": [scores]}
