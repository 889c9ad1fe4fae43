"""The Python interface of a trained motion model. The commands call it too."""

import itertools
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from surefoot.animation.floor import grounded
from surefoot.animation.loops import looped
from surefoot.animation.own_rig import steadied
from surefoot.artifacts import Artifact, Machine
from surefoot.config.sections.dataset import CaptureSettings
from surefoot.disk import atomic
from surefoot.errors import UserError
from surefoot.mocap.features import recover_joints
from surefoot.mocap.samples import UNIT
from surefoot.mocap.skeleton import HUMANML3D, LONGEST_CLIP, Floats
from surefoot.motion_lm.generation import paths
from surefoot.motion_lm.generation.continuation import bridged, continued
from surefoot.motion_lm.generation.directing import Part, directed, frames_a_latent, inpainted
from surefoot.motion_lm.model import MotionModel
from surefoot.motion_lm.prompts.known_words import known_and_unknown
from surefoot.runner.device import device_for
from surefoot.runner.trainable import device_of
from surefoot.text.symbols import RESERVED
from surefoot.use import inputs
from surefoot.use.editing import Kept, edited, joined
from surefoot.use.formats import Formats, Take
from surefoot.use.limits import (
    FEWEST_FRAMES,
    LONGEST_LOOP,
    MOST_FRAMES,
    MOST_SECONDS,
    USUAL_FRAMES,
    checked_text,
)
from surefoot.use.recording import Joints, Recorder, Seed, recorded, seed_pair
from surefoot.use.requests import Writing, formats_in

log = logging.getLogger("surefoot")
LOOP_TRIAL_FRAMES = 120
"""The length of the motion in which a cycle is looked for. In longer ones, a run often pauses."""
SPECIAL_TOKEN = re.compile("|".join(RESERVED))

type File = str | os.PathLike[str]


def _rng(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(seed_pair(seed))


def _finite(features: Floats) -> Floats:
    if not np.isfinite(features).all():
        raise UserError("The model gave a motion that is not finite. Lower the guidance.")
    return features


class TrainedModel(Recorder):
    """Makes, changes and describes motions.

    A motion is [frames, 22, 3]: HumanML3D's joints in metres, with Y up, at `fps`. A clip that is
    passed in may also be [frames, 263] features. `seed` is a number; `(S, N)` gives the motion that
    the command writes as `_seedS_N`. `guidance` says how strictly a text is followed, and is by
    default the model's own scale. What the caller can put right raises `surefoot.UserError`.
    """

    def __init__(self, model: MotionModel, digest: str = "") -> None:
        self._model, self.skeleton, self._checked = model, model.skeleton, set[str]()
        super().__init__(digest, model.usage.guidance)

    @property
    def fps(self) -> float:
        return self.skeleton.fps

    def check(self, text: str, frames: int | None = None, *, loop: bool = False) -> str:
        """Refuses a prompt that the model cannot read, and logs the words that it does not know."""
        if frames is not None:
            self._counted(
                frames, *((LONGEST_LOOP, "The loop") if loop else (MOST_FRAMES, "The motion"))
            )
        if (text := checked_text(text)) not in self._checked:
            if not self._model.reads_whole(text):
                raise UserError(f"The model cannot read to the end of {text!r}. Shorten it.")
            known, unknown = known_and_unknown(self._model, text)
            if not known:
                why = f"does not know {', '.join(unknown)}" if unknown else "finds no action"
                raise UserError(
                    f"The model {why} in {text!r}, so its motion would be arbitrary. Say what the "
                    "body does, in the words of the model's captions."
                )
            if unknown:
                log.warning("notice: the model does not know %s in %r.", ", ".join(unknown), text)
            self._checked.add(text)
        return text

    def _for(self, objective: str, guidance: float | None) -> MotionModel:
        if objective not in self._model.usage.prompts:
            raise UserError(
                f"This model was not trained on the objective `{objective}`. Take a later "
                "stage's, such as results/motion/model, or add it to a stage's `tasks`."
            )
        usage = replace(self._model.usage, guidance=guidance or self._model.usage.guidance)
        return replace(self._model, usage=usage)

    def _counted(self, frames: int, most: float, what: str) -> int:
        if not FEWEST_FRAMES <= frames <= most:
            raise UserError(
                f"{what} has {frames} frames at {self.fps:g} fps. Give it {FEWEST_FRAMES} to "
                f"{most:.0f}, which is {FEWEST_FRAMES / self.fps:g} to {most / self.fps:g} s."
            )
        return frames

    def _require_22_joints(self, what: str) -> None:
        if self.skeleton != HUMANML3D:
            raise UserError(f"{what} needs HumanML3D's 22 joints, and this model has KIT-ML's.")

    def _finished(self, features: Floats) -> Joints:
        joints = recover_joints(_finite(features), self.skeleton)
        return (steadied(grounded(joints)) if self.skeleton == HUMANML3D else joints).astype(
            np.float32
        )

    def _filled(
        self, first: ArrayLike, second: ArrayLike | None, fill: Callable[[Floats, Floats], Floats]
    ) -> Joints:
        """Returns the clips with what `fill` makes between them, or after the only one."""
        clips = [first] if second is None else [first, second]
        if self.skeleton != HUMANML3D:
            before, *others = (inputs.as_features(clip, self.skeleton) for clip in clips)
            after = others[0] if others else before[:0]
            return self._finished(np.concatenate([before, fill(before, after), after]))
        given = list(map(inputs.as_joints, clips))
        with inputs.naming("The clip"):
            kept = list(map(Kept.of, given))
        rest = kept[0].cut(slice(0)) if second is None else kept[1]
        return joined(kept[0], rest, lambda *given: _finite(fill(*given))).astype(np.float32)

    def _inpainting(
        self, text: str, frames: int, seed: Seed, guidance: float | None
    ) -> Callable[[Floats, Floats], Floats]:
        model, part = self._for("motion", guidance), Part(self.check(text), frames)
        return lambda before, after: inpainted(model, before, part, after, _rng(seed))

    def _along(self, model: MotionModel, parts: list[Part], path: ArrayLike, seed: Seed) -> Joints:
        """Generates along a path. A part of no frames lasts as long as the path."""
        self._require_22_joints("A path")
        frames_a_latent(model)
        points, seconds = inputs.checked_path(path)
        free = paths.free_motions(model, [part.text for part in parts])
        if not parts[0].frames:
            speed = abs(free[0].velocity) or paths.USUAL_SPEED
            lasts = np.abs(np.diff(points)).sum() / speed if seconds is None else seconds[-1]
            frames = max(FEWEST_FRAMES, 1 + round(lasts * self.fps))
            parts = [
                Part(parts[0].text, self._counted(frames, MOST_SECONDS * self.fps, "The path"))
            ]
        counts = [part.frames for part in parts]
        if seconds is not None and seconds[-1] > (lasts := sum(counts) / self.fps):
            raise UserError(
                f"The path lasts {seconds[-1]:g} s, and the motion {lasts:g} s. Lengthen the "
                "motion, or leave out the path's seconds."
            )
        by_frame = [each for each, count in zip(free, counts, strict=True) for _ in range(count)]
        route = paths.Route.of(points, seconds, by_frame)
        joints = steadied(paths.along(model, parts, route, _rng(seed)), keeps_path=True)
        return joints.astype(np.float32)

    @recorded
    def generate(
        self,
        text: str,
        frames: int | None = None,
        *,
        path: ArrayLike | None = None,
        seed: Seed = 0,
        guidance: float | None = None,
    ) -> Joints:
        """Generates a motion for a text, of 8 to 196 frames, and by default 80.

        The root follows `path`, whose rows are x and z in metres, and optionally seconds. The
        motion may then have any length, and by default lasts as long as the path takes.
        """
        model, text = self._for("motion", guidance), self.check(text)
        if frames is not None:
            self._counted(
                frames, MOST_FRAMES if path is None else MOST_SECONDS * self.fps, "The motion"
            )
        if path is not None:
            return self._along(model, [Part(text, frames or 0)], path, seed)
        return self._finished(model.generate([text], [frames or USUAL_FRAMES], _rng(seed))[0])

    @recorded
    def loop(
        self, text: str, frames: int | None = None, *, seed: Seed = 0, guidance: float | None = None
    ) -> Joints:
        """Generates a cycle of `frames`, by default of the length at which it closes best.

        It has one more frame, which is the first again, moved on by the cycle's travel.
        """
        self._require_22_joints("A loop")
        model, text = self._for("motion", guidance), self.check(text, frames, loop=True)
        trial = min(MOST_FRAMES, max(LOOP_TRIAL_FRAMES, 2 * (frames or 0)))
        joints = self._finished(model.generate([text], [trial], _rng(seed))[0])
        return looped(joints.astype(np.float64), frames).astype(np.float32)

    @recorded
    def timeline(
        self,
        parts: Iterable[tuple[str, float]],
        *,
        path: ArrayLike | None = None,
        seed: Seed = 0,
        guidance: float | None = None,
    ) -> Joints:
        """Generates one continuous take, in which each text follows the other for its seconds."""
        model, rows, most = self._for("motion", guidance), list(parts), MOST_SECONDS * self.fps
        ends = np.cumsum([0, *(seconds for _, seconds in rows)]) * self.fps
        if not 0 < ends[-1] <= most:
            raise UserError(f"The timeline lasts {ends[-1] / self.fps:g} s. Give it up to an hour.")
        counted = [
            Part(self.check(text), self._counted(int(frames), most, f"The part {text!r}"))
            for (text, _), frames in zip(rows, np.diff(ends.round()), strict=True)
        ]
        if path is not None:
            return self._along(model, counted, path, seed)
        return self._finished(directed(model, counted, _rng(seed)))

    @recorded
    def extend(
        self,
        clip: ArrayLike,
        frames: int = USUAL_FRAMES,
        *,
        text: str | None = None,
        seed: Seed = 0,
        guidance: float | None = None,
    ) -> Joints:
        """Returns the clip, and up to 196 frames that go on from it and do what `text` says."""
        self._counted(frames, MOST_FRAMES, "The new part")
        if text is not None:
            return self._filled(clip, None, self._inpainting(text, frames, seed, guidance))
        model = self._for("prediction", guidance)
        return self._filled(
            clip, None, lambda given, _: continued(model, given, frames, _rng(seed))
        )

    @recorded
    def between(
        self,
        first: ArrayLike,
        second: ArrayLike,
        frames: int = USUAL_FRAMES,
        *,
        text: str | None = None,
        seed: Seed = 0,
        guidance: float | None = None,
    ) -> Joints:
        """Returns both clips, joined by up to 98 frames, or by up to 196 that follow `text`."""
        self._counted(frames, MOST_FRAMES // 2 if text is None else MOST_FRAMES, "The gap")
        if text is not None:
            return self._filled(first, second, self._inpainting(text, frames, seed, guidance))
        model = self._for("inbetween", guidance)
        return self._filled(first, second, lambda a, b: bridged(model, a, b, frames, _rng(seed)))

    @recorded
    def edit(
        self,
        clip: ArrayLike,
        start: float,
        end: float,
        text: str,
        *,
        seed: Seed = 0,
        guidance: float | None = None,
    ) -> Joints:
        """Returns the clip, with the span from `start` to `end` seconds made anew."""
        self._require_22_joints("An edit")
        joints = inputs.as_joints(clip)
        if not 0 <= start < end <= (len(joints) + 1) / self.fps:
            raise UserError(
                f"The span from {start:g} to {end:g} s does not lie within the clip, which lasts "
                f"{len(joints) / self.fps:g} s."
            )
        first, last = round(start * self.fps), min(round(end * self.fps), len(joints))
        frames = self._counted(last - first, len(joints), "The span")
        return edited(joints, first, last, self._inpainting(text, frames, seed, guidance)).astype(
            np.float32
        )

    def caption(self, clip: ArrayLike) -> str:
        """Describes what happens in the clip.

        One of over 199 frames is described piece by piece.
        """
        features = inputs.as_features(clip, self.skeleton)
        pieces = np.array_split(features, -(-len(features) // LONGEST_CLIP))
        raw = self._for("caption", None).caption(pieces)
        said = [" ".join(SPECIAL_TOKEN.sub(" ", each).split()) for each in raw]
        if not all(said):
            log.warning("notice: the model finds no words for a clip. Has it trained enough?")
        return "; then ".join(text for text, _ in itertools.groupby(filter(None, said)))

    def read(self, file: File, **settings: Any) -> Floats:
        """Reads a clip from a file, as the commands do. `settings` are a source's, such as `up`."""
        clip = inputs.read_clip(
            Path(file), inputs.checked(CaptureSettings, settings), self.skeleton
        )
        return inputs.in_metres(clip) if clip.ndim == 3 else clip

    def save(
        self,
        motion: ArrayLike | Mapping[str, ArrayLike],
        file: File,
        *,
        rig: File | None = None,
        root_motion: str = "pelvis",
        out_fps: float | None = None,
        **settings: Any,
    ) -> None:
        """Writes `.bvh`, `.glb`, `.npz`, `.npy` or `.gif`. SMPL's `.npz` needs `body_models`.

        A `.glb` also takes several motions by their names.
        """
        path, capture = Path(file), inputs.checked(CaptureSettings, settings)
        writing = inputs.checked(Writing, {"root_motion": root_motion, "out_fps": out_fps})
        names = formats_in([path.suffix or path.name])
        formats = Formats(names, self.skeleton, Path(rig) if rig else None, capture, [writing])

        def take(given: ArrayLike) -> Take:
            array = inputs.as_array(given, "The motion")
            joints = inputs.as_joints(array) if self.skeleton == HUMANML3D else array
            if len(joints) < UNIT:
                raise UserError(f"The motion has {len(joints)} frames, and {UNIT} are needed.")
            return Take(joints, writing, self.record_of(array))

        if not isinstance(motion, Mapping):
            contents = list(formats.files(take(motion), path.stem).values())
        elif names == ["glb"] and motion:
            contents = [formats.together({name: take(each) for name, each in motion.items()})]
        else:
            raise UserError("Motions by their names need a .glb file, and at least one of them.")
        for target, content in zip((path, Path(f"{path}.json")), contents, strict=False):
            with atomic(target) as partial:
                partial.write_bytes(content)


def load_motion_model(
    folder: File, device: Literal["auto", "cpu", "cuda"] = "auto"
) -> TrainedModel:
    """Opens a folder such as `results/motion/model`. `auto` takes a GPU if PyTorch finds one."""
    if device not in ("auto", "cpu", "cuda"):
        raise UserError(f"There is no device {device!r}. Choose auto, cpu or cuda.")
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(f"PyTorch {torch.__version__} finds no GPU. Choose the device cpu.")
    model = MotionModel.of(stored := Artifact.open(Path(folder), "motion_model"))
    model.network.to(device_for(Machine(gpus=int(device != "cpu" and torch.cuda.is_available()))))
    if encoder := model.text_encoder:  # Guidance reads the empty caption for every motion.
        model = replace(model, text_encoder=encoder.remembering([""], device_of(model.network)))
    return TrainedModel(model, stored.digest)
