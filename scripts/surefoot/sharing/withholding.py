"""What a pack leaves out: the users' data, all that it could be read back from, and their paths."""

import re
from typing import Any

from surefoot.artifacts.manifest import Manifest
from surefoot.config.dotted import with_values
from surefoot.disk import FINGERPRINTS, digest_of
from surefoot.sharing.relocating import last_name, path_settings

MODELS = (
    *("tokenizer", "xlnet", "export", "encoder", "encoder_export", "huggingface"),
    *("classifier", "verdict", "verdicts", "pair_scores"),
)
"""The kinds of artifact that hold the text branches' models and scores."""
MOTION_MODELS = "vae", "text_model", "evaluator", "motion_model", "scores"
TELLING = "predictions.json", "predictions.csv", "probabilities.json", "examples.json"
"""The files of those artifacts that show or answer single samples."""
QUOTE_OR_PATH = re.compile(r"""(?<!\w)['"].*|\S*/.*""", re.DOTALL)


def packed_files(made: Manifest, *, with_data: bool, with_images: bool) -> list[str]:
    """A kind that is not listed here counts as data, so a new step leaks nothing by default."""
    if made.kind == "download":
        return list(made.checksums) if with_images else []
    if with_data:
        return list(made.checksums)
    # Whoever has a text's fingerprints can try each next word against them.
    withheld = (*TELLING, FINGERPRINTS) if made.kind in MODELS else TELLING
    names = made.checksums if made.kind in (*MODELS, *MOTION_MODELS) else ()
    return [name for name in names if name.rpartition("/")[2] not in withheld]


def without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """Cuts each path down to its last name. A step's settings lack their sections' names."""
    names = {setting.rpartition(".")[2] for setting in path_settings()}

    def cut(setting: str, value: object) -> object:
        is_path = isinstance(value, str) and setting.rpartition(".")[2] in names
        return last_name(str(value)) if is_path else value

    return dict(with_values(settings, cut))


def image_without_folder(image: str | None) -> str | None:
    return image and image.rpartition("/")[2]


def withheld_facts(made: Manifest) -> dict[str, Any]:
    """No other step's digest rests on the facts that change here."""
    if made.kind == "rehearsal":  # They are times, which would make each pack another.
        return {}
    if made.kind == "filled_in" and made.facts["samples"]:
        return made.facts | {"samples": [], "withheld_samples": digest_of(made.facts["samples"])}
    return made.facts


def for_pack(made: Manifest, packed: list[str], *, with_data: bool) -> Manifest:
    keeps_facts = with_data and made.kind != "rehearsal"
    return made.model_copy(
        update={
            "packed": packed,
            "settings": without_folders(made.settings),
            "image": image_without_folder(made.image),
            "facts": made.facts if keeps_facts else withheld_facts(made),
            "notices": [QUOTE_OR_PATH.sub("[…]", notice) for notice in made.notices],
        }
    )
