"""The motion-language model, and the folder that holds all it needs to generate and to caption."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.artifacts.files import read_json
from surefoot.artifacts.manifest import Artifact
from surefoot.config.motion import HeadSettings, VaeShape
from surefoot.mocap.samples import by_similar_length
from surefoot.mocap.skeleton import BY_WIDTH, Floats, Skeleton
from surefoot.motion_lm.backbone import Backbone, BackboneShape, TextModel
from surefoot.motion_lm.codec import Codec
from surefoot.motion_lm.diffusion import DiffusionHead
from surefoot.motion_lm.packing import Packed, pack
from surefoot.motion_lm.sequences import RunReader, Runs, end_to_end
from surefoot.motion_lm.vocabulary import HOLDERS, Exchange, Vocabulary
from surefoot.runner.task import device_of, on_device
from surefoot.runner.weights import WEIGHTS, load_weights, save_weights

PROMPTS_AT_ONCE = 128
MOST_CAPTION_TOKENS, REPETITION_PENALTY = 40, 1.1
TOKENS_BETWEEN_WAITS = 8


class Network(nn.Module):
    """Every stage has the same parameters, whatever it trains and however it samples."""

    def __init__(self, text: TextModel, settings: HeadSettings, vae: VaeShape) -> None:
        super().__init__()
        self.settings, width = settings, text.shape.width
        self.backbone = Backbone(text)
        self.reader = (
            RunReader(vae.latent, settings.head_width, HOLDERS * width)
            if vae.frames_per_latent
            else nn.Linear(vae.latent, HOLDERS * width)
        )
        self.head = DiffusionHead(settings, width, vae)
        self.null_condition = nn.Parameter(torch.zeros(HOLDERS, width))

    def forward(self, packed: Packed, read: Tensor, runs: Runs) -> tuple[Tensor, Tensor]:
        """`read` is the input motions' latents. Returns text states, and [output motions, 4, D]."""
        width = self.null_condition.shape[1]
        summaries = (
            self.reader(read, runs) if isinstance(self.reader, RunReader) else self.reader(read)
        )
        text, motion = self.backbone(packed, summaries.view(-1, width))
        return text, motion[packed.outputs].view(-1, HOLDERS, width)


@dataclass(frozen=True)
class Usage:
    """How the stage that trained a model is to be asked."""

    latent_scale: float
    """The network sees the VAE's latents times this, and its samples are divided by it."""
    prompts: dict[str, str]
    """For each use that it has trained: motion, caption, prediction and inbetween."""
    guidance: float


@dataclass(frozen=True)
class MotionModel:
    network: Network
    codec: Codec
    vocabulary: Vocabulary
    usage: Usage

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        config, codec = read_json(artifact.file("config.json")), Codec.of(artifact, "vae")
        head = HeadSettings(**config["head"])
        text = TextModel(BackboneShape(**config["backbone"]), head.dropout)
        network = load_weights(Network(text, head, codec.vae.shape), artifact)
        return cls(network.eval(), codec, Vocabulary.of(artifact), Usage(**config["usage"]))

    def save(self, folder: Path) -> dict[str, int]:
        """Returns the facts that `of` needs."""
        shape, head = asdict(self.network.backbone.text.shape), self.network.settings.model_dump()
        self.codec.save(folder, "vae", backbone=shape, head=head, usage=asdict(self.usage))
        save_weights(self.network.state_dict(), folder / WEIGHTS)
        return self.vocabulary.save(folder)

    @property
    def skeleton(self) -> Skeleton:
        return BY_WIDTH[len(self.codec.statistics.mean)]

    def _scaled_means(self, clips: Sequence[Floats]) -> list[Floats]:
        self.codec.vae.to(device_of(self.network))
        return [both[:, 0] * self.usage.latent_scale for both in self.codec.encode(clips)]

    def _sample(
        self,
        asked: Sequence[Exchange],
        read: Sequence[Floats],
        lengths: Sequence[int],
        rng: np.random.Generator,
    ) -> list[Floats]:
        network, shape, device = self.network, self.codec.vae.shape, device_of(self.network)
        packed = pack([exchange.ids for exchange in asked], self.vocabulary.size)
        given = packed, *end_to_end(self._scaled_means(read), shape.latent)
        _, states = network(*(on_device(part, device) for part in given))
        counts = list(map(shape.latent_count, lengths))
        size = sum(counts), shape.latent
        noise = (
            on_device(torch.from_numpy(rng.standard_normal(size, np.float32)), device)
            for _ in itertools.count()
        )
        runs = on_device(Runs.of(counts), device)
        scaled = network.head.sample(
            states, network.null_condition, self.usage.guidance, noise, runs
        )
        latents = (scaled / self.usage.latent_scale).cpu().split(counts)
        return self.codec.decode([run.numpy() for run in latents], lengths)

    @torch.no_grad()
    def generate(
        self, captions: Sequence[str], lengths: Sequence[int], rng: np.random.Generator
    ) -> list[Floats]:
        """Features as they are on disk, [length, F] for each caption."""
        clips, prompt = dict[int, Floats](), self.usage.prompts["motion"]
        for rows in by_similar_length(lengths, PROMPTS_AT_ONCE):
            asked = [
                self.vocabulary.exchange(prompt, "<motion>", {"caption": captions[row]})
                for row in rows
            ]
            clips.update(
                zip(rows, self._sample(asked, [], [lengths[row] for row in rows], rng), strict=True)
            )
        return [clips[row] for row in range(len(captions))]

    @torch.no_grad()
    def answer(
        self, use: str, given: Sequence[Floats], length: int, rng: np.random.Generator
    ) -> Floats:
        """What follows one clip, for `prediction`; or the whole between two, for `inbetween`."""
        asked = self.vocabulary.exchange(self.usage.prompts[use], "<motion>", {})
        return self._sample([asked], given, [length], rng)[0]

    def _next_tokens(self, prompt: list[int], said: Tensor, read: Sequence[Floats]) -> Tensor:
        """`said` is [rows, tokens so far]. It stays on the device, so the host never waits."""
        (rows, length), size = said.shape, self.vocabulary.size
        packed = on_device(pack([prompt + [0] * length] * rows, size), said.device)
        ids = packed.text_ids.view(rows, -1)
        ids[:, ids.shape[1] - length :] = said
        latents = end_to_end(read, self.codec.vae.shape.latent)
        text, _ = self.network(packed, *(on_device(part, said.device) for part in latents))
        logits = self.network.backbone.logits(text.unflatten(0, (rows, -1))[:, -1])[:, :size]
        again = logits.gather(1, said)
        penalised = torch.minimum(again * REPETITION_PENALTY, again / REPETITION_PENALTY)
        return logits.scatter(1, said, penalised).argmax(1, keepdim=True)

    def _captions(self, read: Sequence[Floats]) -> list[str]:
        vocabulary, device = self.vocabulary, device_of(self.network)
        prompt = vocabulary.question(self.usage.prompts["caption"], {}).ids
        answers, speaking = [list[int]() for _ in read], list(range(len(read)))
        # Dropping the finished rows saves work, but a GPU must first be waited for.
        stride = 1 if device == torch.device("cpu") else TOKENS_BETWEEN_WAITS
        for _ in range(0, MOST_CAPTION_TOKENS, stride):
            said = on_device(torch.tensor([answers[row] for row in speaking]).long(), device)
            for _ in range(stride):
                following = self._next_tokens(prompt, said, [read[row] for row in speaking])
                said = torch.cat([said, following], dim=1)
            for row, tokens in zip(speaking, said.tolist(), strict=True):
                answers[row] = tokens
            speaking = [row for row in speaking if vocabulary.end_of_text not in answers[row]]
            if not speaking:
                break
        return list(map(vocabulary.caption_of, answers))

    @torch.no_grad()
    def caption(self, clips: Sequence[Floats]) -> list[str]:
        """Greedily, as the benchmark does."""
        batches = itertools.batched(self._scaled_means(clips), PROMPTS_AT_ONCE)
        return [caption for batch in batches for caption in self._captions(batch)]
