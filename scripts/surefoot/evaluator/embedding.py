"""An evaluator as a whole: its networks, its own statistics and its word vectors."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Self

import numpy as np
import torch

from surefoot.artifacts import Artifact
from surefoot.captions.annotations import Annotation
from surefoot.config.inputs.artifacts import EvaluatorFiles
from surefoot.errors import UserError
from surefoot.evaluator.networks import Encoders
from surefoot.evaluator.words import WordVectors
from surefoot.mocap.samples import UNIT, Statistics, by_similar_length, padded
from surefoot.mocap.skeleton import CONTACTS, Floats
from surefoot.runner.trainable import device_of, on_device

PROTOCOL_FRAMES = 196
ROOT_AND_CONTACT_EMPHASIS = 5


def own_statistics(dataset: Statistics) -> Statistics:
    std = dataset.std.copy()
    std[:4] /= ROOT_AND_CONTACT_EMPHASIS
    std[-CONTACTS:] /= ROOT_AND_CONTACT_EMPHASIS
    return Statistics(dataset.mean, std)


def motion_batch(clips: Sequence[Floats], statistics: Statistics) -> tuple[Floats, list[int]]:
    """Returns padded frames and their lengths.

    The convolutions see 3 frames past a clip, so one unit of zeros gives exactly what the
    protocol's padding to 196 frames gives.
    """
    normal = [statistics.normalise(clip[:PROTOCOL_FRAMES]) for clip in clips]
    lengths = list(map(len, normal))
    return padded(normal, min(PROTOCOL_FRAMES, max(lengths) + UNIT)), lengths


@dataclass(frozen=True)
class Evaluator:
    encoders: Encoders
    statistics: Statistics
    words: WordVectors

    @classmethod
    def read(cls, files: EvaluatorFiles, word_folder: Path) -> Self:
        try:
            checkpoint = torch.load(files.weights, map_location="cpu", weights_only=True)
            encoders = Encoders.from_checkpoint(checkpoint)
            mean, std = (np.load(path).astype(np.float32) for path in (files.mean, files.std))
        except (pickle.UnpicklingError, RuntimeError, LookupError, ValueError, EOFError) as error:
            raise UserError(
                f"{files.weights}, with its {files.mean.name} and {files.std.name}, is not an "
                f"evaluator in the official layout ({error!r:.200}). Download it again."
            ) from error
        words, widths = WordVectors.read(word_folder), encoders.widths
        if (
            not mean.shape == std.shape == (widths.features,)
            or words.vectors.shape[1] != widths.word
        ):
            raise UserError(
                f"{files.weights} reads {widths.features} features and word vectors of "
                f"{widths.word}, but {files.mean} has {mean.size} and {word_folder} has "
                f"{words.vectors.shape[1]}. Bring the files that belong together."
            )
        return cls(encoders.eval(), Statistics(mean, std), words)

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        artifact.check_files()
        return cls.read(EvaluatorFiles.under(str(artifact.folder)), artifact.folder)

    def save(self, folder: Path, steps: int = 0) -> None:
        networks = {name: network.state_dict() for name, network in self.encoders.named_children()}
        torch.save(networks | {"epoch": 0, "iter": steps}, content := BytesIO())
        (folder / "finest.tar").write_bytes(content.getvalue())
        np.save(folder / "mean.npy", self.statistics.mean)
        np.save(folder / "std.npy", self.statistics.std)
        self.words.save(folder)

    @torch.no_grad()
    def embed_texts(self, annotations: Sequence[Annotation]) -> Floats:
        texts = self.words.encode([note.tokens for note in annotations])
        vectors, classes = (
            on_device(torch.from_numpy(array), device_of(self.encoders))
            for array in (self.words.vectors[texts.rows], texts.classes)
        )
        return self.encoders.texts(vectors, classes, texts.lengths.tolist()).double().cpu().numpy()

    @torch.no_grad()
    def embed_motions(self, clips: Sequence[Floats]) -> Floats:
        """Takes features as they are on disk, and normalises them itself."""
        embeddings = np.empty((len(clips), self.encoders.widths.embedding))
        for rows in by_similar_length(list(map(len, clips))):
            frames, lengths = motion_batch([clips[row] for row in rows], self.statistics)
            uploaded = on_device(torch.from_numpy(frames), device_of(self.encoders))
            embeddings[rows] = self.encoders.motions(uploaded, lengths).cpu().numpy()
        return embeddings
