"""The checks of the motion branch's settings."""

from pathlib import Path

from surefoot.artifacts import MANIFEST
from surefoot.config.checks.common import (
    Mistakes,
    Written,
    conflict,
    missing_table,
    unreadable_files,
)
from surefoot.config.checks.humanml3d import humanml3d_mistakes
from surefoot.config.dotted import lookup
from surefoot.config.inputs.artifacts import (
    WORD_VECTOR_FILES,
    checkpoint_or_ours,
    evaluator_architecture,
    evaluator_files,
)
from surefoot.config.sections.base import Mistake
from surefoot.config.sections.motion import OF_GRU_EVALUATOR, MotionSettings
from surefoot.config.sections.study import Study
from surefoot.errors import UserError
from surefoot.files.body_models import model_files
from surefoot.files.paths import CAPTURE_READERS, clip_files, visible_files
from surefoot.files.scenes import C3D_ADVICE


def _dataset(motion: MotionSettings) -> Mistakes:
    setting, dataset = "motion.dataset.{}".format, motion.dataset
    if dataset.path and dataset.sources:
        reason = "would never be read, as {0} brings a finished dataset. Remove one of the two."
        yield conflict(setting("sources"), ..., reason, setting("path"))
    elif not (dataset.is_given or motion.uses_demo_mocap):
        reason = "is missing. Name your captures, or {0}; only {1} `demo` makes up its own."
        yield conflict(setting("sources"), ..., reason, setting("path"), "motion.preset")
    if dataset.splits and dataset.humanml3d.is_given:
        reason = "would never be read, as {0} has the official splits. Remove it."
        yield conflict(setting("splits"), dataset.splits, reason, setting("humanml3d"))
    if dataset.val_share + dataset.test_share > 0.8:
        reason = f"and {{0}} ({dataset.val_share}) leave under a fifth for training. Lower them."
        yield conflict(setting("test_share"), dataset.test_share, reason, setting("val_share"))
    for number, source in enumerate(dataset.sources):
        where, start = setting(f"sources.{number}"), f"Relative paths start at {Path.cwd()}."
        clips = clip_files(source.path, source.body_models)
        yield from unreadable_files(f"{where}.path", source.path, clips)
        if not clips and clip_files(source.path, body_models="any"):
            reason = "is missing. The source's .npz files need a folder of SMPL body models."
            yield Mistake(f"{where}.body_models", ..., reason)
        elif not clips and any(
            p.suffix.lower() == ".c3d"
            for p in (Path(source.path), *visible_files(Path(source.path)))
        ):
            yield Mistake(f"{where}.path", source.path, f"holds only C3D files. {C3D_ADVICE}.")
        elif not clips:
            reason = f"holds no capture ({', '.join(CAPTURE_READERS)}). {start}"
            yield Mistake(f"{where}.path", source.path, reason)
        if source.captions:
            yield from missing_table(f"{where}.captions", source.captions)
        try:
            if source.body_models:
                model_files(source.body_models)
        except (UserError, OSError) as error:
            yield Mistake(f"{where}.body_models", source.body_models, f"cannot be used. {error}.")


def _evaluator(study: Study, motion: MotionSettings) -> Mistakes:
    setting, evaluator = "motion.evaluator.{}".format, motion.evaluator
    vectors = evaluator.word_vectors
    source, path = setting("word_vectors.source"), setting("word_vectors.path")
    if motion.preset == "paper" and not evaluator.path:
        reason = (
            "is missing. {0} `paper` demands the official evaluator, since only its scores compare "
            "with published ones. Name its t2m folder."
        )
        yield conflict(setting("path"), ..., reason, "motion.preset")
    folder = evaluator_files(evaluator.path)[0].parent if evaluator.path else None
    has_own_vectors = folder and (
        evaluator_architecture(folder) == "contrastive" or (folder / WORD_VECTOR_FILES[0]).exists()
    )
    if has_own_vectors:
        if vectors.path:
            reason = "would never be read, as {0} has its own word vectors. Remove it."
            yield conflict(path, vectors.path, reason, setting("path"))
    elif (evaluator.path or vectors.source == "glove") and not vectors.path:
        reason = (
            f"is missing. For {{0}} `glove` or {{1}}, name the folder of {WORD_VECTOR_FILES[0]}."
        )
        yield conflict(path, ..., reason, source, setting("path"))
    elif vectors.path and vectors.source != "glove":
        reason = f"would never be read, as {{0}} is {vectors.source!r}. Set that to glove."
        yield conflict(path, vectors.path, reason, source)
    elif vectors.source == "xlnet" and study.xlnet is None:
        reason = "needs the {0} branch, which this study lacks. Add it, or use `captions`."
        yield conflict(source, vectors.source, reason, "xlnet")


def _text_encoders(motion: MotionSettings, written: Written) -> Mistakes:
    has_encoder, setting = motion.evaluator.text_encoder.is_set, "motion.evaluator.{}".format
    for name in OF_GRU_EVALUATOR if has_encoder else ("contrastive",):
        if lookup(written, setting(name)) and not motion.evaluator.path:
            reason = f"has no effect {'with' if has_encoder else 'without'} {{0}}. Remove it."
            yield conflict(setting(name), ..., reason, setting("text_encoder"))


def _motion_models(motion: MotionSettings, written: Written) -> Mistakes:
    vae, text = motion.vae, motion.text_model
    for name, model in (("vae", vae), ("text_model", text)):
        if model.width % model.heads:
            reason = f"is not a multiple of {{0}} ({model.heads}). Change one of them."
            yield conflict(f"motion.{name}.width", model.width, reason, f"motion.{name}.heads")
    if text.width % 4:
        reason = (
            "is not a multiple of 4, the number of heads with which the diffusion head reads it."
        )
        yield Mistake("motion.text_model.width", text.width, f"{reason} Round it up.")
    if vae.frames_per_latent % vae.frames_per_token:
        reason = f"is not a multiple of {{0}} ({vae.frames_per_token}). Change one of them."
        setting, other = "motion.vae.frames_per_latent", "motion.vae.frames_per_token"
        yield conflict(setting, vae.frames_per_latent, reason, other)
    if vae.layers % 2 == 0 and vae.architecture == "mld":
        reason = (
            f"is even, and skip connections pair layers around a middle one. Use {vae.layers + 1}."
        )
        yield Mistake("motion.vae.layers", vae.layers, reason)
    frames = lookup(written, "motion.vae.frames_per_latent")
    architecture = "motion.vae.architecture"
    if frames is not None and (frames == 0) != (vae.architecture == "mld"):
        reason = f"contradicts {{0}} ({vae.architecture}). Remove one of the two."
        yield conflict("motion.vae.frames_per_latent", frames, reason, architecture)
    for name in ("root_follows_feet", "kinematics_weight"):
        if (value := getattr(vae, name)) and vae.architecture == "mld":
            reason = "is beyond MLD's decoder, which {0} asks for. Change one of them."
            yield conflict(f"motion.vae.{name}", value, reason, architecture)
    for name, stage in motion.stages:
        if stage.joined_share + stage.described_share > 1:
            section, reason = f"motion.stages.{name}", "and {0} add up to more than 1. Lower one."
            yield conflict(
                f"{section}.joined_share", stage.joined_share, reason, f"{section}.described_share"
            )
        if not {"bare_motion", "motion"} & set(stage.tasks):
            reason = (
                "never asks for a caption's motion, which scores it. Add bare_motion or motion."
            )
            yield Mistake(f"motion.stages.{name}.tasks", stage.tasks, reason)


def _brought_model(motion: MotionSettings, written: Written) -> Mistakes:
    if not motion.model.path:
        return
    setting = "motion.model.path"
    is_ours = checkpoint_or_ours(motion.model.path)[0].name == MANIFEST
    still_read = {
        "vae": () if is_ours else ("path", "heads"),
        "text_model": () if is_ours else ("hub", "path", "revision"),
    }
    for section, names in still_read.items():
        for name, value in (lookup(written, f"motion.{section}") or {}).items():
            if name not in names and (name, value) != ("steps", 0):
                reason = "has no effect, as {0} brings that part. Remove one of them."
                yield conflict(f"motion.{section}.{name}", value, reason, setting)
    if not (is_ours or motion.text_model.hub or motion.text_model.path):
        reason = "is missing. The checkpoint of {0} holds no tokenizer: name openai-community/gpt2."
        yield conflict("motion.text_model.hub", ..., reason, setting, "motion.text_model.path")


def motion_mistakes(study: Study, motion: MotionSettings, written: Written) -> Mistakes:
    yield from _dataset(motion)
    yield from humanml3d_mistakes(motion.dataset, written)
    yield from _evaluator(study, motion)
    yield from _text_encoders(motion, written)
    yield from _motion_models(motion, written)
    yield from _brought_model(motion, written)
