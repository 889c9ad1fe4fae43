"""Checks a released encoder, and stores it in the one form that later steps read."""

from pathlib import Path
from typing import Any

from surefoot.artifacts import Job
from surefoot.artifacts.facts import EncoderFacts
from surefoot.config.inputs.encoder_model import EncoderShape, released_files
from surefoot.disk import checksum
from surefoot.disk.fingerprints import Fingerprints
from surefoot.encoder.loading import load, save_tokenizer, tokenizer_in, weights_of
from surefoot.errors import UserError
from surefoot.runner.loop import reseed
from surefoot.runner.weights import WEIGHTS, save_weights


def _check_tokenizer(tokenizer: Any, pieces: int) -> None:
    way_out = "Save the tokenizer that the model was trained with beside it."
    if not getattr(tokenizer, "backend_tokenizer", None):
        raise UserError(
            "encoder.model has a tokenizer that the library `tokenizers` cannot run. Name another "
            "model."
        )
    # Without its files, transformers makes a tokenizer of the special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"encoder.model has no tokenizer. {way_out}")
    if len(tokenizer) > pieces:
        raise UserError(
            f"encoder.model has {pieces:,} embeddings, and a tokenizer of {len(tokenizer):,} "
            f"pieces. {way_out}"
        )
    for name in ("mask_token", "pad_token", "sep_token"):
        if getattr(tokenizer, name) is None:
            raise UserError(f"The tokenizer of encoder.model has no {name}. {way_out}")


def bring(job: Job, folder: Path) -> None:
    config, weights, *_ = released_files(str(folder))
    job.inputs["start"] = checksum(weights)
    reseed(0)
    (network, missing), tokenizer = load(folder), tokenizer_in(folder)
    _check_tokenizer(tokenizer, network.get_input_embeddings().num_embeddings)
    stored = weights_of(network)
    if spoilt := [name for name, weight in stored.items() if not weight.isfinite().all()]:
        raise UserError(
            f"{weights} has a number in {spoilt[0]} that is not finite. Download it again."
        )
    network.config.architectures = [type(network).__name__]
    with job.publish("released_encoder") as draft:
        network.config.save_pretrained(draft.folder)
        save_tokenizer(tokenizer, draft.folder)
        save_weights({n: w for n, w in stored.items() if n not in missing}, draft.folder / WEIGHTS)
        Fingerprints.read(folder).save(draft.folder)
        draft.facts = EncoderFacts(
            architecture=type(network).__name__,
            parameters=network.num_parameters(),
            most_tokens=EncoderShape.of(config).most_tokens,
            has_head=not missing,
            start=job.inputs["start"],
        )
