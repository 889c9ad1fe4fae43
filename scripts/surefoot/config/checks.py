"""Mistakes that no single key shows: conflicts between keys, and data that is not there."""

import codecs
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from surefoot.artifacts.manifest import MANIFEST
from surefoot.artifacts.sheets import table_files
from surefoot.config.humanml3d_checks import humanml3d_mistakes
from surefoot.config.inputs.artifacts import (
    WORD_VECTOR_FILES,
    checkpoint_or_ours,
    evaluator_files,
    text_encoder_in,
)
from surefoot.config.inputs.body_models import model_files
from surefoot.config.inputs.layout import doubt_about
from surefoot.config.inputs.paths import CAPTURE_READERS, clip_files, matching_text, visible_files
from surefoot.config.inputs.scene_files import C3D_ADVICE
from surefoot.config.keys import lookup
from surefoot.config.sections.base import Mistake, Section, Training
from surefoot.config.sections.motion import OF_GRU_EVALUATOR, MotionSettings, MotionTraining
from surefoot.config.sections.study import Study
from surefoot.config.sections.xlnet import (
    SEPARATORS,
    TABLES,
    CorpusSettings,
    FinetuneSettings,
    OneOrListed,
    RecordSettings,
    XlnetSettings,
    most_targets,
)
from surefoot.errors import UserError

Mistakes = Iterator[Mistake]
Given = Mapping[str, Any]


def _conflict(key: str, value: object, reason: str, *others: str) -> Mistake:
    """Describes a conflict between keys.

    `reason` stands for the other keys as {0}, {1} and so on.
    """
    return Mistake(key, value, reason.format(*others), others)


def _trainers(key: str, section: object) -> Iterator[tuple[str, Training]]:
    if isinstance(section, Training):
        yield key, section
    if isinstance(section, Section | list):
        for name, value in section if isinstance(section, Section) else enumerate(section):
            yield from _trainers(f"{key}.{name}", value)


def _encoding(key: str, name: str) -> Mistakes:
    try:
        b"a".decode(codecs.lookup(name).name, errors="ignore")
    except LookupError:
        yield Mistake(key, name, "is not a text encoding. Try utf-8, utf-16, cp1252 or latin-1.")


def _unreadable(key: str, value: str, files: list[Path]) -> Mistakes:
    for file in files:
        if not os.access(file, os.R_OK):
            reason = f"includes {file}, which cannot be read. Mend its link or its permissions."
            yield Mistake(key, value, reason)
            return


def _corpus_files(corpus: CorpusSettings) -> Mistakes:
    for name in ("files", "held_out_files"):
        key = f"xlnet.corpus.{name}"
        for pattern in getattr(corpus, name):
            if os.path.isdir(pattern) and Path.cwd().is_relative_to(os.path.realpath(pattern)):  # noqa: PTH112
                reason = (
                    "holds the study itself, whose config and results are no text to train on. "
                    "Move the text into a folder of its own, or name it with a glob such as *.txt."
                )
                yield Mistake(key, pattern, reason)
            elif not (files := matching_text(pattern)):
                reason = f"matches no file. Relative paths start at {Path.cwd()}."
                yield Mistake(key, pattern, reason)
            elif unreadable := list(_unreadable(key, pattern, files)):
                yield from unreadable
            elif doubt := doubt_about(files, corpus):
                yield Mistake(key, pattern, f"cannot be read as it is. {doubt}")


def _corpus(xlnet: XlnetSettings) -> Mistakes:
    key, patterns = "xlnet.corpus.files", xlnet.corpus.files
    has_start = bool(xlnet.model.path or xlnet.model.hub)
    yield from (wrong_encoding := list(_encoding("xlnet.corpus.encoding", xlnet.corpus.encoding)))
    if xlnet.records.path:
        if patterns:
            reason = "would never be read, as {0} brings finished records. Remove one of the two."
            yield _conflict(key, patterns, reason, "xlnet.records.path")
        if not (xlnet.tokenizer.path or xlnet.model.hub):
            reason = "is missing. {0} needs the spiece.model that the records were made with."
            yield _conflict("xlnet.tokenizer.path", ..., reason, "xlnet.records.path")
    elif not xlnet.has_text and not (has_start and xlnet.train.steps == 0):
        reason = "is missing. Name your text, or {0}; only {1} `demo` makes up its own."
        reason += " To convert the model alone, set xlnet.train.steps to 0." * has_start
        yield _conflict(key, ..., reason, "xlnet.records.path", "xlnet.preset", "xlnet.model.path")
    if xlnet.model.path and xlnet.model.hub:
        reason = "and {0} both bring the starting weights. Remove one of the two."
        yield _conflict("xlnet.model.hub", xlnet.model.hub, reason, "xlnet.model.path")
    elif xlnet.model.path and not (xlnet.tokenizer.path or xlnet.records.path):
        reason = "is missing. {0} needs the spiece.model that it was trained with."
        yield _conflict("xlnet.tokenizer.path", ..., reason, "xlnet.model.path")
    yield from _corpus_files(xlnet.corpus) if not wrong_encoding else ()
    if xlnet.corpus.held_out_files and not patterns:
        reason = "would never be read, as {0} is not set. Remove it."
        yield _conflict("xlnet.corpus.held_out_files", xlnet.corpus.held_out_files, reason, key)


def _records(records: RecordSettings) -> Mistakes:
    key = "xlnet.records.{}".format
    seq_len, reuse_len, cores = records.seq_len, records.reuse_len, records.num_core_per_host
    multiple = cores * (2 if records.bi_data else 1)
    if records.batch_size % multiple:
        nearest = -(-records.batch_size // multiple) * multiple
        reason = (
            f"is not a multiple of {multiple}: each of the {cores} in {{0}} takes as many rows, "
            f"and {{1}} adds a reversed row for each. Use {nearest}."
        )
        others = key("num_core_per_host"), key("bi_data")
        yield _conflict(key("batch_size"), records.batch_size, reason, *others)
    if records.mask_alpha < records.mask_beta:
        reason = (
            f"is below {{0}} ({records.mask_beta}), which leaves no context. XLNet uses 6 and 1."
        )
        yield _conflict(key("mask_alpha"), records.mask_alpha, reason, key("mask_beta"))
    limit = most_targets(seq_len, reuse_len)
    if seq_len - reuse_len < SEPARATORS + 2:
        reason = (
            f"leaves no room in {{0}} ({seq_len}) for two segments and three separators. "
            f"Use {seq_len // 2}."
        )
        yield _conflict(key("reuse_len"), reuse_len, reason, key("seq_len"))
    elif records.num_predict > limit:
        usual = RecordSettings(seq_len=seq_len, reuse_len=reuse_len).num_predict
        reason = (
            f"hides more than half of a part of the record ({{0}} {seq_len}, {{1}} {reuse_len}); "
            f"{limit} is the most. XLNet predicts about 1 token in 6: use {usual}."
        )
        others = key("seq_len"), key("reuse_len")
        yield _conflict(key("num_predict"), records.num_predict, reason, *others)


def _table(key: str, path: str) -> Mistakes:
    if not any(map(os.path.isfile, table_files(Path(path)))):
        reason = "is not a file, nor a folder of Parquet or Arrow files."
        yield Mistake(key, path, f"{reason} Relative paths start at {Path.cwd()}.")


def _task(key: str, task: FinetuneSettings, *, has_keys: bool) -> Mistakes:
    yield from _encoding(f"{key}.encoding", task.encoding)
    for name in TABLES:
        if table := getattr(task, name):
            yield from _table(f"{key}.{name}", table)
    if task.tag_names and task.task != "tagging":
        reason = "has no effect, as {0} is not tagging. Change one of them."
        yield _conflict(f"{key}.tag_names", ..., reason, f"{key}.task")
    if has_keys and not task.table:
        reason = "is missing, so the keys beside it have no effect. Name a table."
        yield Mistake(f"{key}.table", ..., reason)


def _finetune(finetune: OneOrListed, given: Given) -> Mistakes:
    key = "xlnet.finetune"
    if not isinstance(finetune, list):
        yield from _task(key, finetune, has_keys=bool({*(lookup(given, key) or ())} - {"table"}))
        if finetune.name:
            reason = "names a task of a list. Remove it, or start the task with `- `."
            yield Mistake(f"{key}.name", finetune.name, reason)
        return
    names = [(task.name or "").casefold() for task in finetune]
    for number, task in enumerate(finetune):
        yield from _task(f"{key}.{number}", task, has_keys=True)
        if not task.name or names[number] in names[:number]:
            reason = f"{'is taken' if task.name else 'is missing'}. Give each task its own."
            yield Mistake(f"{key}.{number}.name", task.name or ..., reason)


def _xlnet(xlnet: XlnetSettings, given: Given) -> Mistakes:
    yield from _corpus(xlnet)
    yield from _finetune(xlnet.finetune, given)
    records, model, block = xlnet.records, xlnet.model, xlnet.train.perm_size
    if not records.path:
        yield from _records(records)
    parts = records.reuse_len, records.seq_len - records.reuse_len
    if block and any(part % block for part in parts):
        reason = (
            f"must divide both {{0}} ({parts[0]}) and the rest of {{1}} ({parts[1]}). "
            "Leave it out, and each part is permuted whole."
        )
        others = "xlnet.records.reuse_len", "xlnet.records.seq_len"
        yield _conflict("xlnet.train.perm_size", block, reason, *others)
    if model.d_model % 2:
        reason = f"is odd, and positions are pairs of sine and cosine. Use {model.d_model + 1}."
        yield Mistake("xlnet.model.d_model", model.d_model, reason)
    elif model.d_model % model.n_head and not (model.path or lookup(given, "xlnet.model.d_head")):
        reason = f"is not a multiple of {{0}} ({model.n_head}). Change one of them, or set {{1}}."
        others = "xlnet.model.n_head", "xlnet.model.d_head"
        yield _conflict("xlnet.model.d_model", model.d_model, reason, *others)


def _dataset(motion: MotionSettings) -> Mistakes:
    key, dataset = "motion.dataset.{}".format, motion.dataset
    if dataset.path and dataset.sources:
        reason = "would never be read, as {0} brings a finished dataset. Remove one of the two."
        yield _conflict(key("sources"), ..., reason, key("path"))
    elif not (dataset.is_given or motion.uses_demo_mocap):
        reason = "is missing. Name your captures, or {0}; only {1} `demo` makes up its own."
        yield _conflict(key("sources"), ..., reason, key("path"), "motion.preset")
    if dataset.splits and dataset.humanml3d.is_given:
        reason = "would never be read, as {0} has the official splits. Remove it."
        yield _conflict(key("splits"), dataset.splits, reason, key("humanml3d"))
    if dataset.val_share + dataset.test_share > 0.8:
        reason = f"and {{0}} ({dataset.val_share}) leave under a fifth for training. Lower them."
        yield _conflict(key("test_share"), dataset.test_share, reason, key("val_share"))
    for number, source in enumerate(dataset.sources):
        where, start = key(f"sources.{number}"), f"Relative paths start at {Path.cwd()}."
        clips = clip_files(source.path, source.body_models)
        yield from _unreadable(f"{where}.path", source.path, clips)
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
        yield from _table(f"{where}.captions", source.captions)
        try:
            if source.body_models:
                model_files(source.body_models)
        except (UserError, OSError) as error:
            yield Mistake(f"{where}.body_models", source.body_models, f"cannot be used. {error}.")


def _evaluator(study: Study, motion: MotionSettings) -> Mistakes:
    key, evaluator = "motion.evaluator.{}".format, motion.evaluator
    vectors = evaluator.word_vectors
    source, path = key("word_vectors.source"), key("word_vectors.path")
    if motion.preset == "paper" and not evaluator.path:
        reason = (
            "is missing. {0} `paper` demands the official evaluator, since only its scores compare "
            "with published ones. Name its t2m folder."
        )
        yield _conflict(key("path"), ..., reason, "motion.preset")
    folder = evaluator_files(evaluator.path)[0].parent if evaluator.path else None
    has_own_vectors = folder and (
        text_encoder_in(folder) or (folder / WORD_VECTOR_FILES[0]).exists()
    )
    if has_own_vectors:
        if vectors.path:
            reason = "would never be read, as {0} has its own word vectors. Remove it."
            yield _conflict(path, vectors.path, reason, key("path"))
    elif (evaluator.path or vectors.source == "glove") and not vectors.path:
        reason = (
            f"is missing. For {{0}} `glove` or {{1}}, name the folder of {WORD_VECTOR_FILES[0]}."
        )
        yield _conflict(path, ..., reason, source, key("path"))
    elif vectors.path and vectors.source != "glove":
        reason = f"would never be read, as {{0}} is {vectors.source!r}. Set that to glove."
        yield _conflict(path, vectors.path, reason, source)
    elif vectors.source == "xlnet" and study.xlnet is None:
        reason = "needs the {0} branch, which this study lacks. Add it, or use `captions`."
        yield _conflict(source, vectors.source, reason, "xlnet")


def _text_encoders(motion: MotionSettings, given: Given) -> Mistakes:
    for owner in ("evaluator", "model"):
        section, encoder = f"motion.{owner}.text_encoder", getattr(motion, owner).text_encoder
        if encoder.hub and encoder.path:
            reason = "and {0} both bring the text encoder. Remove one of the two."
            yield _conflict(f"{section}.hub", encoder.hub, reason, f"{section}.path")
    has_encoder, key = motion.evaluator.text_encoder.is_set, "motion.evaluator.{}".format
    for name in OF_GRU_EVALUATOR if has_encoder else ("contrastive",):
        if lookup(given, key(name)) and not motion.evaluator.path:
            reason = f"has no effect {'with' if has_encoder else 'without'} {{0}}. Remove it."
            yield _conflict(key(name), ..., reason, key("text_encoder"))


def _motion_models(motion: MotionSettings) -> Mistakes:
    vae, text = motion.vae, motion.text_model
    for name, model in (("vae", vae), ("text_model", text)):
        if model.width % model.heads:
            reason = f"is not a multiple of {{0}} ({model.heads}). Change one of them."
            yield _conflict(f"motion.{name}.width", model.width, reason, f"motion.{name}.heads")
    if text.width % 4:
        reason = (
            "is not a multiple of 4, the number of heads with which the diffusion head reads it."
        )
        yield Mistake("motion.text_model.width", text.width, f"{reason} Round it up.")
    if vae.frames_per_latent % vae.frames_per_token:
        reason = f"is not a multiple of {{0}} ({vae.frames_per_token}). Change one of them."
        yield _conflict(
            "motion.vae.frames_per_latent",
            vae.frames_per_latent,
            reason,
            "motion.vae.frames_per_token",
        )
    if vae.layers % 2 == 0 and vae.architecture == "mld":
        reason = (
            f"is even, and skip connections pair layers around a middle one. Use {vae.layers + 1}."
        )
        yield Mistake("motion.vae.layers", vae.layers, reason)
    if vae.root_follows_feet and vae.architecture == "mld":
        reason = "is beyond MLD's decoder, which {0} 0 asks for. Change one of them."
        yield _conflict(
            "motion.vae.root_follows_feet", True, reason, "motion.vae.frames_per_latent"
        )
    if text.hub and text.path:
        reason = "and {0} both bring the text model. Remove one of the two."
        yield _conflict("motion.text_model.hub", text.hub, reason, "motion.text_model.path")
    for name, stage in motion.stages:
        if not {"bare_motion", "motion"} & set(stage.tasks):
            reason = (
                "never asks for a caption's motion, which scores it. Add bare_motion or motion."
            )
            yield Mistake(f"motion.stages.{name}.tasks", stage.tasks, reason)


def _brought_model(motion: MotionSettings, given: Given) -> Mistakes:
    if not motion.model.path:
        return
    key, is_ours = "motion.model.path", checkpoint_or_ours(motion.model.path)[0].name == MANIFEST
    still_read = {
        "vae": () if is_ours else ("path", "heads"),
        "text_model": () if is_ours else ("hub", "path", "revision"),
    }
    for section, names in still_read.items():
        for name, value in (lookup(given, f"motion.{section}") or {}).items():
            if name not in names and (name, value) != ("steps", 0):
                reason = "has no effect, as {0} brings that part. Remove one of them."
                yield _conflict(f"motion.{section}.{name}", value, reason, key)
    if not (is_ours or motion.text_model.hub or motion.text_model.path):
        reason = "is missing. The checkpoint of {0} holds no tokenizer: name openai-community/gpt2."
        yield _conflict("motion.text_model.hub", ..., reason, key, "motion.text_model.path")


def _training(study: Study, branch: str, settings: Section, given: Given) -> Mistakes:
    hardware, within = getattr(study.resources, branch), f"resources.{branch}"
    rows = {}
    if isinstance(settings, XlnetSettings):
        rows["xlnet.records.batch_size"] = settings.records.batch_size
    for key, training in _trainers(branch, settings):
        if training.epochs and lookup(given, f"{key}.steps") is not None:
            reason = "and {0} both set the training's length. Remove one of the two."
            yield _conflict(f"{key}.epochs", training.epochs, reason, f"{key}.steps")
        elif not training.epochs and (training.warmup_steps or 0) >= training.steps > 0:
            reason = (
                f"is not below {{0}} ({training.steps}), so the rate would never reach its peak. "
                "Leave it out for 8% of the steps."
            )
            yield _conflict(f"{key}.warmup_steps", training.warmup_steps, reason, f"{key}.steps")
        if isinstance(training, MotionTraining) and ".evaluator." not in key:
            rows[f"{key}.batch_size"] = training.batch_size
    key = min(rows, key=rows.__getitem__)
    if hardware.devices * hardware.nodes > rows[key]:
        in_all = f"on each of {hardware.nodes} nodes " if hardware.nodes > 1 else ""
        reason = (
            f"{in_all}is more than {{0}} ({rows[key]}), and each device needs a row. "
            "Change one of them."
        )
        yield _conflict(f"{within}.devices", hardware.devices, reason, key, f"{within}.nodes")


def _own_software(study: Study, branch: str) -> Mistakes:
    hardware = getattr(study.resources, branch)
    image, python = f"resources.{branch}.image", f"resources.{branch}.python"
    for key, path in ((image, hardware.image), (python, hardware.python)):
        if path and not Path(path).exists():
            yield Mistake(key, path, f"does not exist. Relative paths start at {Path.cwd()}.")
    if hardware.image and hardware.python:
        reason = "cannot be combined with {0}, which runs outside any image. Remove one of them."
        yield _conflict(image, hardware.image, reason, python)
    elif hardware.image and not study.containers:
        reason = "needs Apptainer, and {0} is false. Remove one of them."
        yield _conflict(image, hardware.image, reason, "containers")
    if hardware.image and any(map(str.isspace, str(Path(hardware.image).absolute()))):
        reason = "has a space in its full path, which Snakemake refuses for an image. Move it."
        yield Mistake(image, hardware.image, reason)


def nearest_existing(location: str) -> Path:
    path = Path(location).resolve()
    return next(each for each in (path, *path.parents) if each.exists())


def _results(study: Study) -> Mistakes:
    given = Path(study.results)
    if dangling := [p for p in (given, *given.parents) if p.is_symlink() and not p.exists()]:
        reason = f"leads through the link {dangling[0]} to {dangling[0].readlink()}, which"
        yield Mistake("results", study.results, f"{reason} is not there. Mount it, or make it.")
    elif not (nearest := nearest_existing(study.results)).is_dir():
        reason = f"cannot be written, as {nearest} is no folder. Name another."
        yield Mistake("results", study.results, reason)
    if set("{}") & set(study.results):
        yield Mistake("results", study.results, "has braces, which Snakemake reserves. Rename it.")


def conflicts(study: Study, given: Given) -> Mistakes:
    """Yields all conflicts. `given` is what the user wrote, before presets and defaults."""
    yield from _results(study)
    if study.xlnet:
        yield from _xlnet(study.xlnet, given)
        yield from _training(study, "xlnet", study.xlnet, given)
        yield from _own_software(study, "xlnet")
    if study.motion:
        yield from _dataset(study.motion)
        yield from humanml3d_mistakes(study.motion.dataset, given)
        yield from _evaluator(study, study.motion)
        yield from _text_encoders(study.motion, given)
        yield from _motion_models(study.motion)
        yield from _brought_model(study.motion, given)
        yield from _training(study, "motion", study.motion, given)
        yield from _own_software(study, "motion")
    if not (study.xlnet or study.motion):
        yield _conflict(
            "xlnet", ..., "and {0} are both missing, so nothing would run. Add one.", "motion"
        )
