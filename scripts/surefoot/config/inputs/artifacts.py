"""What brought artifacts say of themselves, read from JSON and names alone."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from surefoot.artifacts import MANIFEST, Artifact
from surefoot.artifacts.facts import RecordsFacts, VaeFacts
from surefoot.config.inputs.checkpoints import TORCH_WEIGHTS, XlnetFiles
from surefoot.config.inputs.encoder_model import released_files
from surefoot.config.sections.base import Size
from surefoot.config.sections.motion import MotionSettings
from surefoot.disk import read_json
from surefoot.errors import UserError
from surefoot.files.drawn_splits import DRAWN, read_splits
from surefoot.files.paths import file_in

WORD_VECTOR_FILES = ("our_vab_data.npy", "our_vab_idx.pkl", "our_vab_words.pkl")
GPT2_FILES = ("config.json", "model.safetensors", "tokenizer.json")
TEXT_ENCODER_FILES, TEXT_ENCODER_FOLDER = GPT2_FILES, "text_encoder"
READING = "reading.json"
SAVE_AGAIN = (
    "If its weights are in shards or its tokenizer in other files, load both with transformers, "
    "and write them to one folder with `save_pretrained`."
)
DATASET_FILES = ("Mean.npy", "Std.npy", "train.txt", "val.txt", "test.txt")
UNCAPTIONED_LIST = "uncaptioned.txt"


class RecordLayout(BaseModel):
    """The layout of TFRecords, as `corpus_info.json` states it."""

    vocab_size: Size = Field(32000, exclude=True)
    """The original always says 32000, so a tokenizer overrules it."""

    batch_size: Size = Field(alias="bsz_per_host")
    num_core_per_host: Size
    seq_len: Size
    reuse_len: Size
    uncased: bool
    bi_data: bool
    mask_alpha: Size
    mask_beta: Size
    num_predict: Size
    use_eod: bool = True


def records_folder(path: str | Path) -> Path:
    """Returns the folder with `corpus_info.json`. Users may also name `tfrecords` within it."""
    return file_in(path, "corpus_info.json", "../corpus_info.json").parent.resolve()


def record_layout(folder: Path) -> RecordLayout:
    info = folder / "corpus_info.json"
    try:
        return RecordLayout.model_validate(read_json(info))
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"{info}: {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            "Restore the file, or write the records again."
        ) from error


@dataclass(frozen=True)
class EvaluatorFiles:
    weights: Path
    mean: Path
    std: Path

    @classmethod
    def under(cls, path: str) -> "EvaluatorFiles":
        weights = file_in(path, "finest.tar", "text_mot_match/model/finest.tar")
        official = (
            f"../../Comp_v6_{name}/meta/mean.npy" for name in ("KLD01", "KLD005")
        )  # t2m, kit
        mean = file_in(weights.parent, "mean.npy", *official)
        return cls(weights, mean, file_in(mean.parent, "std.npy"))


def evaluator_architecture(folder: Path) -> str:
    """Returns `gru` or `contrastive`. The official evaluator has no manifest, and has GRUs."""
    if not (ours := Artifact.find(folder)):
        return "gru"
    has_encoder = f"{TEXT_ENCODER_FOLDER}/config.json" in ours.manifest.checksums
    return ours.manifest.architecture or ("contrastive" if has_encoder else "gru")


def token_width(encoder: Path) -> int:
    """Returns the width of the states of the text encoder in this folder."""
    config, tokenizer = (read_json(encoder / name) for name in ("config.json", "tokenizer.json"))
    is_sound = isinstance(config, dict) and isinstance(tokenizer, dict) and "model" in tokenizer
    if not (is_sound and (width := config.get("hidden_size") or config.get("dim"))):
        raise UserError(
            f"The config.json and tokenizer.json in {encoder} are not those of a BERT-like "
            "encoder. Name one, such as sentence-transformers/all-MiniLM-L6-v2."
        )
    return int(width)


def encoder_files(path: str) -> list[Path]:
    """Lists a text encoder's files. One within a model or an evaluator may state its reading."""
    files = model_files(path)
    return [*files, *files[0].parent.glob(READING)]


def evaluator_files(path: str) -> list[Path]:
    """Lists an evaluator's files. The first lies beside the manifest, if there is one."""
    if evaluator_architecture(Path(path)) == "contrastive":
        own = all_of(path, ("model.safetensors", MANIFEST, "Mean.npy", "Std.npy"))
        return own + encoder_files(str(Path(path, TEXT_ENCODER_FOLDER)))
    return list(vars(EvaluatorFiles.under(path)).values())


def all_of(path: str | Path, names: tuple[str, ...]) -> list[Path]:
    if Path(path).is_file():
        raise UserError(f"{path} is a file. Name the folder that holds {', '.join(names)}.")
    return [file_in(path, name) for name in names]


def model_files(path: str | Path) -> list[Path]:
    """Lists the config, the weights and the tokenizer in a folder of transformers'."""
    (config,) = all_of(path, ("config.json",))
    try:
        return [config, file_in(path, *TORCH_WEIGHTS), file_in(path, "tokenizer.json")]
    except UserError as error:
        raise UserError(f"{error} {SAVE_AGAIN}") from error


def _dataset_files(path: str) -> list[Path]:
    folders = [Path(path, name) for name in ("new_joint_vecs", "texts")]
    files = all_of(path, DATASET_FILES)
    if (more := Path(path, UNCAPTIONED_LIST)).exists() and more.stat().st_size:
        files.append(more)
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is missing. The dataset must have HumanML3D's layout.")
    # Names are sorted, as paths that have been compared take twice the memory.
    for parent, _, names in (found for top in folders for found in sorted(os.walk(top))):
        files += (Path(parent, name) for name in sorted(names))
    return files


def _record_files(path: str) -> list[Path]:
    folder = records_folder(path)
    return [folder / "corpus_info.json", *sorted(folder.glob("tfrecords/*"))]


def checkpoint_or_ours(path: str) -> list[Path]:
    """Lists another program's checkpoint, or the manifest and the weights of a folder of ours."""
    given = Path(path)
    if given.is_file() and given.name not in (MANIFEST, "model.safetensors"):
        return [given]
    return all_of(given.parent if given.is_file() else given, (MANIFEST, "model.safetensors"))


FILES_OF: dict[str, Callable[[str], list[Path]]] = {
    "xlnet.tokenizer.path": lambda path: [file_in(path, "spiece.model")],
    "xlnet.records.path": _record_files,
    "xlnet.model.path": lambda path: XlnetFiles.under(path).all,
    "encoder.model.path": released_files,
    "motion.dataset.path": _dataset_files,
    "motion.dataset.splits": lambda path: [file_in(path, DRAWN)],
    "motion.evaluator.path": evaluator_files,
    "motion.evaluator.text_encoder.path": encoder_files,
    "motion.model.text_encoder.path": encoder_files,
    "motion.evaluator.word_vectors.path": lambda path: all_of(path, WORD_VECTOR_FILES),
    "motion.vae.path": checkpoint_or_ours,
    "motion.model.path": checkpoint_or_ours,
    "motion.text_model.path": model_files,
}
"""Lists the files that each setting of a user's own artifact stands for, or raises `UserError`."""


def facts_of(setting: str, path: str) -> Iterator[tuple[str, Any]]:
    """Yields the settings that the artifact at `path` settles, with their values."""
    first = FILES_OF[setting](path)[0]
    if setting == "xlnet.records.path":
        for name, value in record_layout(first.parent).model_dump().items():
            yield f"xlnet.{'tokenizer' if name == 'uncased' else 'records'}.{name}", value
        if ours := Artifact.find(first.parent, "records"):
            yield "xlnet.tokenizer.strip_marks", ours.facts_as(RecordsFacts)["strip_marks"]
    elif setting == "xlnet.tokenizer.path":
        ours = Artifact.find(first.parent)
        if ours and "strip_marks" in ours.facts and first.name in ours.manifest.checksums:
            for name in ("vocab_size", "uncased", "strip_marks"):
                yield f"xlnet.tokenizer.{name}", ours.facts[name]
        else:
            yield "xlnet.tokenizer.vocab_size", open_pieces(first).vocab_size()
    elif setting == "xlnet.model.path":
        shape, vocab_size = XlnetFiles.under(path).stated()
        yield from ((f"xlnet.model.{name}", value) for name, value in shape.items())
        yield "xlnet.tokenizer.vocab_size", vocab_size
    elif setting == "motion.model.path" and first.name == MANIFEST:
        Artifact.open(first, "motion_model")
    elif setting == "motion.vae.path" and first.name == MANIFEST:
        for name, value in Artifact.open(first, "vae").facts_as(VaeFacts)["shape"].items():
            yield f"motion.vae.{name}", value
    elif setting == "motion.dataset.splits":
        read_splits(first)
    elif setting.endswith(".text_encoder.path"):
        token_width(first.parent)
    elif setting == "motion.text_model.path":
        config = read_json(first)
        if not isinstance(config, dict) or config.get("model_type") != "gpt2":
            raise UserError(f"{first} does not describe a GPT-2. Name a GPT-2's folder.")
        for name, theirs in (("layers", "n_layer"), ("width", "n_embd"), ("heads", "n_head")):
            yield f"motion.text_model.{name}", config.get(theirs)


def open_pieces(model: Path) -> Any:
    from sentencepiece import SentencePieceProcessor  # Only studies that bring one pay for this.

    try:
        return SentencePieceProcessor(model_file=str(model))
    except (RuntimeError, OSError) as error:
        raise UserError(
            f"{model} is not a SentencePiece model. Name the .model file, not the .vocab file."
        ) from error


def encoder_folder(motion: MotionSettings, owner: str) -> Path | None:
    """Returns the owner's `text_encoder.path`, or the encoder within the owner's `path`."""
    settings = getattr(motion, owner)
    if settings.path:
        inner = FILES_OF[f"motion.{owner}.path"](settings.path)[0].with_name(TEXT_ENCODER_FOLDER)
        return inner if inner.is_dir() else None
    return Path(settings.text_encoder.path) if settings.text_encoder.path else None
