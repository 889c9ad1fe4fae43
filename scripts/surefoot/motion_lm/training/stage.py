"""A stage of training. Its behaviour comes from its settings, never from its name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from surefoot.config.sections.motion import Stage
from surefoot.evaluator.protocol import Replication
from surefoot.mocap.skeleton import LONGEST_CLIP, Floats
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.network import diffusion
from surefoot.motion_lm.network.attributes import Captions
from surefoot.motion_lm.network.packing import Packed, count_targets, pack
from surefoot.motion_lm.prompts.phrasings import draw_wording, generates_from_caption, text_slots
from surefoot.motion_lm.prompts.vocabulary import HOLDERS, Exchange
from surefoot.motion_lm.training.replay import Replay
from surefoot.motion_lm.training.spliced_clips import SplicedClips
from surefoot.motion_lm.training.validation import Answers, answers_of, validation_scores
from surefoot.motion_lm.vae.codec import draw_latents
from surefoot.motion_lm.vae.latents import WINDOW_ODDS, EncodedPieces
from surefoot.runner.sequences import PackedSequences, pack_sequences
from surefoot.runner.trainable import Trainable, device_of, epoch_rows
from surefoot.wording.scores import STAGE_CHOSEN_BY

DRAWS = 4  # Of a noise level, where a motion is one latent: its head is cheap beside the backbone.
NULL_SHARE = 0.1


class Exchanges(NamedTuple):
    packed: Packed
    read: Tensor
    read_packing: PackedSequences
    written: Tensor
    """The latents to generate, [N, L]."""
    written_packing: PackedSequences
    steps: Tensor
    """The noise levels, [draws, output motions]."""
    noise: Tensor
    """The noise on the latents, [draws, N, L]."""
    unconditional: Tensor
    captions: Captions | None
    attributes: Tensor | None
    """The classifier's targets, [output motions, slots, values]."""
    is_labelled: Tensor
    targets_in_whole_batch: int
    motions_in_whole_batch: int


class Draw(NamedTuple):
    """All that is random about a whole batch, so that a row gets the same on any device."""

    exchanges: Sequence[Exchange]
    latents: Sequence[dict[str, Floats]]
    steps: np.ndarray
    noise: Floats
    unconditional: np.ndarray
    targets: int
    caption_noise: Floats
    """The offset on each row's token states, [rows, the text encoder's width]."""


class StageTraining(Trainable[Exchanges]):
    skips_parameters = suits_bf16 = True
    keep_lowest = STAGE_CHOSEN_BY

    def __init__(
        self,
        model: MotionModel,
        settings: Stage,
        pieces: EncodedPieces,
        validation: Replication,
        seed: int,
        spliced: SplicedClips | None = None,
        replay: Replay | None = None,
    ) -> None:
        """`pieces` are those of the training split."""
        super().__init__(settings.batch_size, len(validation.data.all["train"]))
        self.model, self.network, self.settings, self.seed = model, model.network, settings, seed
        self.pieces, self.validation, self.data = pieces, validation, validation.data
        self.spliced, self.replay = spliced, replay
        self.validation_share = self.data.share_used("val")
        self.network.backbone.text.requires_grad_(settings.train_text)
        if classifier := self.network.head.classifier:
            classifier.requires_grad_(bool(settings.attribute_weight))
        self.train()
        self._draw_of = lru_cache(maxsize=1)(self._draw_step)  # Micro-batches share their step's.
        self.most_tokens = model.vocabulary.most_tokens(
            settings.tasks,
            self.data.splits["train"],
            *(replay.captions if replay else ()),
            reworded=bool(settings.rewording),
        )

    def _exchange(self, row: int, rng: np.random.Generator) -> tuple[Exchange, dict[str, Floats]]:
        """Draws a row's prompt and answer, with the latents of the pieces that they name."""
        window, settings = rng.choice(len(WINDOW_ODDS), p=WINDOW_ODDS), self.settings
        sample, frames = self.data.splits["train"][row], int(self.pieces.frame_counts[row, window])
        prompt, answer, slots = draw_wording(
            list(settings.tasks),
            sample,
            frames,
            self.data.skeleton.fps,
            rng,
            settings.rewording,
            has_text_encoder=bool(self.model.text_encoder),
        )
        scale, is_of_caption = self.model.usage.latent_scale, generates_from_caption(prompt, answer)
        if self.replay and rng.random() < settings.replay_share:
            number = rng.integers(len(self.replay.captions))
            caption, length = self.replay.captions[number], self.replay.frame_counts[number]
            replayed = text_slots(caption, length, self.data.skeleton.fps)
            exchange = self.model.exchange(prompt, answer, replayed)
            if {*exchange.reads, *exchange.writes} <= {"motion"}:  # Only whole motions are kept.
                drawn = draw_latents(self.replay.distributions[number], rng)
                return exchange, {"motion": scale * drawn}
        if (
            self.spliced
            and is_of_caption
            and (clip := self.spliced.draw(settings.spliced_shares, rng))
        ):
            entry, distributions = clip
            frames = len(distributions) * self.model.codec.vae.shape.frames_per_latent or frames
            slots = text_slots(entry.caption, frames, self.data.skeleton.fps)
            latents = {"motion": scale * draw_latents(distributions, rng)}
            exchange = self.model.exchange(prompt, answer, slots)
            return replace(exchange, attributes=entry.attributes), latents
        exchange = self.model.exchange(prompt, answer, slots)
        return exchange, {
            name: scale * draw_latents(self.pieces.piece(row, window, name), rng)
            for name in (*exchange.reads, *exchange.writes)
        }

    def _with_noise(
        self,
        exchanges: Sequence[Exchange],
        latents: Sequence[dict[str, Floats]],
        rng: np.random.Generator,
    ) -> Draw:
        shape, rows = self.model.codec.vae.shape, len(exchanges)
        draws = DRAWS if shape.architecture == "mld" else 1
        longest = shape.latent_count(LONGEST_CLIP)
        width = self.model.text_encoder.width if self.model.text_encoder else 0
        return Draw(
            exchanges,
            latents,
            steps=rng.integers(diffusion.STEPS, size=(draws, rows)),
            noise=rng.standard_normal((draws, rows, longest, shape.latent), np.float32),
            unconditional=rng.random(rows) < NULL_SHARE,
            targets=count_targets([each.ids for each in exchanges], self.model.vocabulary.size),
            caption_noise=rng.standard_normal((rows, width), np.float32),
        )

    def _chosen(self, step: int) -> np.ndarray:
        return epoch_rows(len(self.data.splits["train"]), self.batch_size, self.seed, step)

    def samples_of(self, step: int) -> list[str]:
        return [self.data.splits["train"][row].id for row in self._chosen(step)]

    def _draw_step(self, step: int) -> Draw:
        rng = np.random.default_rng([self.seed, step])
        drawn = (self._exchange(row, rng) for row in self._chosen(step))
        exchanges, latents = zip(*drawn, strict=True)
        return self._with_noise(exchanges, latents, rng)

    def batch(self, step: int, rows: range) -> Exchanges:
        return self._rows_of(self._draw_of(step), rows)

    def largest_batch(self, rows: range) -> Exchanges:
        """Each row reads the longest motion, writes it, and has the longest text."""
        exchange = self.model.vocabulary.exchange("<motion>", "<motion>", {})
        exchange.ids += [0] * (self.most_tokens - len(exchange.ids) + 2 * HOLDERS)
        del exchange.ids[self.model.vocabulary.longest :]
        longest = int(self.pieces.frame_counts[:, 0].argmax())
        replayed = self.replay.distributions if self.replay else []
        latents = {
            "motion": max([self.pieces.piece(longest, 0, "motion"), *replayed], key=len)[:, 0]
        }
        copies, rng = len(rows), np.random.default_rng(0)
        draw = self._with_noise([exchange] * copies, [latents] * copies, rng)
        return self._rows_of(draw, range(copies))

    def _rows_of(self, draw: Draw, rows: range) -> Exchanges:
        exchanges, latents, steps, noise, unconditional, targets, caption_noise = draw
        shape, size = self.model.codec.vae.shape, self.model.vocabulary.size
        read = [latents[row][name] for row in rows for name in exchanges[row].reads]
        writers = np.array([row for row in rows if exchanges[row].writes], int)
        written, packing = pack_sequences(
            [latents[row][exchanges[row].writes[0]] for row in writers], shape.latent
        )
        texts = ["" if unconditional[row] else exchanges[row].caption for row in writers]
        if captions := self.model.encoded(texts):
            offsets = torch.from_numpy(caption_noise[writers])[captions.packing.sequence]
            captions.tokens.add_(offsets, alpha=self.settings.caption_noise)
        # An empty caption asks for nothing.
        labels = [() if unconditional[row] else exchanges[row].attributes for row in writers]
        classifier = self.network.head.classifier if self.settings.attribute_weight else None
        return Exchanges(
            pack([exchanges[row].ids for row in rows], size),
            *pack_sequences(read, shape.latent),
            written,
            packing,
            steps=torch.from_numpy(steps[:, writers]),
            noise=torch.from_numpy(noise[:, writers])[:, packing.sequence, packing.place],
            unconditional=torch.from_numpy(unconditional[writers]),
            captions=captions,
            attributes=classifier.targets(labels) if classifier else None,
            is_labelled=torch.from_numpy(
                unconditional[writers] | np.fromiter(map(bool, labels), bool)
            ),
            targets_in_whole_batch=targets,
            motions_in_whole_batch=sum(len(exchange.writes) for exchange in exchanges),
        )

    def loss(self, batch: Exchanges) -> Tensor:
        network, settings = self.network, self.settings
        text, holders = network(batch.packed, batch.read, batch.read_packing)
        # Rows of text alone still take part in DDP's backward pass.
        loss: Tensor = holders.sum() * 0
        if len(batch.written):
            holders = torch.where(
                batch.unconditional[:, None, None], network.null_condition, holders
            )
            head, packing = network.head, batch.written_packing
            given = head.conditioning(head.cond_embed(holders)[None], batch.captions, packing)
            losses = head.losses(batch.written, given, batch.steps, batch.noise, packing)
            loss = loss + settings.diffusion_weight * losses.sum() / batch.motions_in_whole_batch
            if given.logits is not None and batch.attributes is not None:
                weights = batch.is_labelled[:, None, None]
                total = binary_cross_entropy_with_logits(
                    given.logits, batch.attributes, weights, reduction="sum"
                )
                loss = loss + settings.attribute_weight * total / batch.motions_in_whole_batch
        if settings.text_weight:
            total = network.backbone.text_loss(batch.packed, text)
            loss = loss + settings.text_weight * total / batch.targets_in_whole_batch
        return loss

    def validate(self) -> Answers:
        return answers_of(self.model, self.validation, self.rank, self.ranks)

    @torch.no_grad()
    def combine_validations(self, of_each_rank: Sequence[Answers]) -> dict[str, float]:
        self.validation.evaluator.encoders.to(device_of(self))
        return validation_scores(of_each_rank, self.validation)

    def parameter_groups(self) -> list[dict[str, Any]]:
        network, settings, trained = self.network, self.settings, self.trained_parameters()
        backbone, denoiser = set(network.backbone.parameters()), set[torch.nn.Parameter]()
        if settings.denoiser_rate_factor != 1:
            denoiser = {*network.head.parameters()} - {*network.head.cond_embed.parameters()}
        factor = settings.head_rate_factor
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in trained if weight in backbone]},
            {
                "params": [w for w in trained if w not in backbone and w not in denoiser],
                "rate_factor": factor,
            },
        ]
        if own := [weight for weight in trained if weight in denoiser]:
            groups.append({"params": own, "rate_factor": factor * settings.denoiser_rate_factor})
        return groups
