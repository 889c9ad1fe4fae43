"""The motion-language model, and the folder that holds all it needs to generate and to caption."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.artifacts import Artifact
from surefoot.artifacts.facts import TextModelFacts
from surefoot.captions.text_encoder import TextEncoder
from surefoot.config.sections.motion import HeadSettings, VaeShape
from surefoot.disk import read_json
from surefoot.disk.arrays import Floats, gathered
from surefoot.mocap.samples import by_similar_length
from surefoot.mocap.skeleton import Skeleton
from surefoot.motion_lm.network.attributes import Captions
from surefoot.motion_lm.network.backbone import Backbone, BackboneShape, KeyValueCache, TextModel
from surefoot.motion_lm.network.diffusion import DiffusionHead, Predictor
from surefoot.motion_lm.network.guidance import guided
from surefoot.motion_lm.network.latent_layers import LatentPooler
from surefoot.motion_lm.network.packing import Packed, pack
from surefoot.motion_lm.prompts.phrasings import generates_from_caption
from surefoot.motion_lm.prompts.vocabulary import HOLDERS, MOST_TOKENS, Exchange, Vocabulary
from surefoot.motion_lm.vae.codec import Codec
from surefoot.runner.sequences import PackedSequences, pack_sequences
from surefoot.runner.trainable import device_of, on_device
from surefoot.runner.weights import WEIGHTS, load_weights, save_weights

PROMPTS_AT_ONCE = 128
MOST_CAPTION_TOKENS, REPETITION_PENALTY = 40, 1.1
SAMPLING_TEMPERATURE = 0.9
TOKENS_BETWEEN_WAITS = 8


class Network(nn.Module):
    """The trained weights. Every stage has the same parameters, whatever it trains."""

    def __init__(
        self,
        text: TextModel,
        settings: HeadSettings,
        vae: VaeShape,
        token_width: int = 0,
        attributes: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.settings, width = settings, text.shape.width
        self.backbone = Backbone(text)
        self.reader = (
            LatentPooler(vae.latent, settings.head_width, HOLDERS * width)
            if vae.architecture == "convolutional"
            else nn.Linear(vae.latent, HOLDERS * width)
        )
        self.head = DiffusionHead(settings, width, vae, token_width, attributes)
        self.null_condition = nn.Parameter(torch.zeros(HOLDERS, width))

    def forward(
        self,
        packed: Packed,
        read: Tensor,
        packing: PackedSequences,
        cache: KeyValueCache | None = None,
    ) -> tuple[Tensor, Tensor]:
        """`read` is the input motions' latents. Returns text states, and [output motions, 4, D]."""
        width = self.null_condition.shape[1]
        is_pooled = isinstance(self.reader, LatentPooler)
        summaries = self.reader(read, packing) if is_pooled else self.reader(read)
        text, motion = self.backbone(packed, summaries.view(-1, width), cache)
        return text, motion[packed.outputs].view(-1, HOLDERS, width)


@dataclass(frozen=True)
class Usage:
    """How the stage that trained a model is to be asked."""

    latent_scale: float
    """The factor on the VAE's latents that the network sees. Its samples are divided by it."""
    prompts: dict[str, str]
    """The prompt for each use that it has trained: motion, caption, prediction and inbetween."""
    guidance: float


@dataclass(frozen=True)
class MotionModel:
    network: Network
    codec: Codec
    vocabulary: Vocabulary
    usage: Usage
    text_encoder: TextEncoder | None = None

    @classmethod
    def of(cls, artifact: Artifact, captions: Artifact | None = None) -> Self:
        """Opens a model. `captions` has token states, which spare the model its text encoder."""
        config, codec = read_json(artifact.file("config.json")), Codec.of(artifact, "vae")
        head = HeadSettings(**config["head"])
        text = TextModel(BackboneShape(**config["backbone"]), head.dropout)
        encoder = TextEncoder.of(artifact) if config.get("text_encoder") else None
        encoder = encoder.knowing(captions) if encoder and captions else encoder
        width, attributes = encoder.width if encoder else 0, config.get("attributes", ())
        network = Network(text, head, codec.vae.shape, width, attributes)
        load_weights(network.eval(), artifact)
        longest = min(MOST_TOKENS, text.shape.positions)
        vocabulary = replace(Vocabulary.of(artifact), longest=longest)
        return cls(network, codec, vocabulary, Usage(**config["usage"]), encoder)

    def save(self, folder: Path) -> TextModelFacts:
        shape, head = asdict(self.network.backbone.text.shape), self.network.settings.model_dump()
        config: dict[str, Any] = {"backbone": shape, "head": head, "usage": asdict(self.usage)}
        if classifier := self.network.head.classifier:
            config["attributes"] = classifier.values
        self.codec.save(folder, "vae", **config, text_encoder=bool(self.text_encoder))
        save_weights(self.network.state_dict(), folder / WEIGHTS)
        if self.text_encoder:
            self.text_encoder.save(folder)
        return self.vocabulary.save(folder)

    @property
    def skeleton(self) -> Skeleton:
        return self.codec.statistics.skeleton

    def exchange(self, prompt: str, answer: str, slots: dict[str, str]) -> Exchange:
        """Tokenizes a prompt and its answer.

        With a text encoder, only that reads a motion's caption. A text branch that has learned its
        words from the training captions would make the model worse at all others.
        """
        if not (self.text_encoder and generates_from_caption(prompt, answer)):
            return self.vocabulary.exchange(prompt, answer, slots)
        exchange = self.vocabulary.exchange(prompt, answer, slots | {"caption": ""})
        return replace(exchange, caption=slots["caption"])

    def reads_whole(self, caption: str) -> bool:
        if self.text_encoder:
            return not self.text_encoder.cuts(caption)
        prompt = self.usage.prompts.get("motion", "{caption}")
        return not self.exchange(prompt, "<motion>", {"caption": caption}).is_cut

    def encoded(
        self,
        captions: Sequence[str],
        device: torch.device | None = None,
        *,
        guidance: float = 1,
    ) -> Captions | None:
        """Returns the captions' token states, with the further copies that guidance needs."""
        if not self.text_encoder:
            return None
        states, reading = self.text_encoder.states(captions, device), self.text_encoder.reading
        if guidance != 1:
            third = list(map(reading.opposed, captions, states)) if reading.opposites else []
            states = states + self.text_encoder.states([""] * len(captions), device) + third
        return Captions(*pack_sequences(states, self.text_encoder.width))

    def scaled_means(self, clips: Sequence[Floats]) -> Sequence[Floats]:
        self.codec.vae.to(device_of(self.network))
        means = (both[:, 0] * self.usage.latent_scale for both in self.codec.encode(clips))
        return gathered(enumerate(means))

    def predictor(
        self,
        asked: Sequence[Exchange],
        read: Sequence[Floats],
        counts: Sequence[int],
        noise: Tensor,
    ) -> Predictor:
        """Returns the head's predictor under these prompts, for motions of `counts` latents.

        The `noise` that they start from draws each side that a prompt leaves open.
        """
        network, device = self.network, device_of(self.network)
        packed = pack([exchange.ids for exchange in asked], self.vocabulary.size)
        given = packed, *pack_sequences(self.scaled_means(read), self.codec.vae.shape.latent)
        _, states = network(*(on_device(part, device) for part in given))
        packing = on_device(PackedSequences.of(counts), device)
        captions = [exchange.caption for exchange in asked]
        null, scale = network.null_condition, self.usage.guidance
        encoded = on_device(self.encoded(captions, device, guidance=scale), device)
        return guided(network.head, states, null, scale, packing, encoded, noise)

    def _noise(self, lengths: Sequence[int], rng: np.random.Generator) -> Iterator[Tensor]:
        shape, device = self.codec.vae.shape, device_of(self.network)
        size = sum(map(shape.latent_count, lengths)), shape.latent
        while True:
            yield on_device(torch.from_numpy(rng.standard_normal(size, np.float32)), device)

    def _sample(
        self,
        asked: Sequence[Exchange],
        read: Sequence[Floats],
        lengths: Sequence[int],
        rng: np.random.Generator,
    ) -> Sequence[Floats]:
        counts = list(map(self.codec.vae.shape.latent_count, lengths))
        first = next(noise := self._noise(lengths, rng))
        predictor = self.predictor(asked, read, counts, first)
        scaled = self.network.head.sample(predictor, itertools.chain([first], noise))
        latents = (scaled / self.usage.latent_scale).cpu().split(counts)
        return self.codec.decode([run.numpy() for run in latents], lengths)

    def generated(
        self,
        captions: Sequence[str],
        lengths: Sequence[int],
        rng: np.random.Generator,
        rank: int = 0,
        ranks: int = 1,
    ) -> Iterator[tuple[int, Floats]]:
        """Yields one rank's share of the motions, each with its caption's place."""
        prompt = self.usage.prompts["motion"]
        for number, rows in enumerate(by_similar_length(lengths, PROMPTS_AT_ONCE)):
            own = [lengths[row] for row in rows]
            if number % ranks != rank:
                # Its noise is drawn all the same, so that a motion is the same on any rank.
                self.network.head.sample(lambda latents, _: latents, self._noise(own, rng))
                continue
            asked = [self.exchange(prompt, "<motion>", {"caption": captions[row]}) for row in rows]
            yield from zip(rows, self._sample(asked, [], own, rng), strict=True)

    @torch.no_grad()
    def generate(
        self, captions: Sequence[str], lengths: Sequence[int], rng: np.random.Generator
    ) -> Sequence[Floats]:
        """Generates features as they are on disk, [length, F] for each caption."""
        return gathered(self.generated(captions, lengths, rng))

    @torch.no_grad()
    def answer(
        self, use: str, given: Sequence[Floats], length: int, rng: np.random.Generator
    ) -> Floats:
        """Generates what follows a clip (`prediction`), or the whole between two (`inbetween`)."""
        asked = self.vocabulary.exchange(self.usage.prompts[use], "<motion>", {})
        return self._sample([asked], given, [length], rng)[0]

    def _next_tokens(self, states: Tensor, said: Tensor, rng: np.random.Generator | None) -> Tensor:
        """`said` is [rows, tokens so far]. It stays on the device, so the host never waits."""
        logits = self.network.backbone.logits(states)[:, : self.vocabulary.size]
        again = logits.gather(1, said)
        penalised = torch.minimum(again * REPETITION_PENALTY, again / REPETITION_PENALTY)
        logits = logits.scatter(1, said, penalised)
        if rng:  # The largest logit under Gumbel noise is a sample from the softmax.
            noise = rng.gumbel(scale=SAMPLING_TEMPERATURE, size=logits.shape).astype(np.float32)
            logits = logits + on_device(torch.from_numpy(noise), logits.device)
        return logits.argmax(1, keepdim=True)

    def _captions(self, read: Sequence[Floats], rng: np.random.Generator | None) -> list[str]:
        vocabulary, device = self.vocabulary, device_of(self.network)
        prompt = vocabulary.question(self.usage.prompts["caption"], {}).ids
        given = (
            pack([prompt] * len(read), vocabulary.size),
            *pack_sequences(read, self.codec.vae.shape.latent),
        )
        cache: KeyValueCache = []
        states, _ = self.network(*(on_device(part, device) for part in given), cache)
        states = states.unflatten(0, (len(read), -1))[:, -1]
        said = torch.zeros(len(read), 0, dtype=torch.long, device=device)
        answers, speaking = dict[int, list[int]](), np.arange(len(read))
        # Dropping the finished rows saves work, but a GPU must first be waited for.
        stride = 1 if device == torch.device("cpu") else TOKENS_BETWEEN_WAITS
        room = self.network.backbone.text.shape.positions - cache[0].shape[1]
        for places in itertools.batched(range(min(MOST_CAPTION_TOKENS, room)), stride):
            for _ in places:
                said = torch.cat([said, self._next_tokens(states, said, rng)], dim=1)
                states = self.network.backbone.text.extend(said[:, -1], cache)
            answers.update(zip(speaking.tolist(), said.tolist(), strict=True))
            kept = np.flatnonzero(
                [vocabulary.end_of_text not in answers[int(row)] for row in speaking]
            )
            if not len(kept):
                break
            speaking, rows = speaking[kept], on_device(torch.from_numpy(kept), device)
            said, states, *cache = (each.index_select(0, rows) for each in (said, states, *cache))
        return [vocabulary.caption_of(answers[row]) for row in range(len(read))]

    @torch.no_grad()
    def caption(self, clips: Sequence[Floats], rng: np.random.Generator | None = None) -> list[str]:
        """Captions each clip by greedy decoding, as the benchmark does. With `rng`, it samples."""
        batches = itertools.batched(self.scaled_means(clips), PROMPTS_AT_ONCE)
        return [caption for batch in batches for caption in self._captions(batch, rng)]
