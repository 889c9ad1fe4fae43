"""Remembers the call that made each motion, for the files that are written of it."""

import functools
import hashlib
import inspect
import json
from collections.abc import Callable
from typing import Any, Concatenate

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot import __version__

FORMAT_VERSION = 1
ARRAYS = "clip", "first", "second", "path"
"""The arguments that a record knows by their digests."""

type Joints = NDArray[np.float32]
type Seed = int | tuple[int, int]


def seed_pair(seed: Seed) -> tuple[int, int]:
    first, second = seed if isinstance(seed, tuple) else (seed, 0)
    return int(first), int(second)


def _digest(array: ArrayLike) -> str:
    return hashlib.sha256(np.asarray(array, np.float32).tobytes()).hexdigest()


def _as_json(name: str, value: Any) -> Any:
    if name in ARRAYS and value is not None:
        return f"sha256:{_digest(value)}"
    return json.loads(json.dumps(seed_pair(value) if name == "seed" else value, default=float))


class Recorder:
    def __init__(self, digest: str, usual_guidance: float) -> None:
        self._digest, self._usual_guidance = digest, usual_guidance
        self._calls: dict[str, dict[str, Any]] = {}

    def _remember(self, joints: Joints, call: dict[str, Any]) -> None:
        guidance = call["guidance"] or self._usual_guidance
        self._calls[_digest(joints)] = {"model": self._digest, **call, "guidance": guidance}

    def record_of(self, motion: ArrayLike) -> dict[str, Any]:
        """Returns what made a motion, if this model made it and it is unchanged since."""
        call = self._calls.get(_digest(motion), {})
        return {"format_version": FORMAT_VERSION, "surefoot": __version__} | call


def recorded[M: Recorder, **P](
    make: Callable[Concatenate[M, P], Joints],
) -> Callable[Concatenate[M, P], Joints]:
    @functools.wraps(make)
    def call(model: M, /, *given: P.args, **named: P.kwargs) -> Joints:
        (bound := inspect.signature(make).bind(model, *given, **named)).apply_defaults()
        if "parts" in bound.arguments:  # It may be an iterator.
            bound.arguments["parts"] = list(bound.arguments["parts"])
        joints, (_, *arguments) = make(*bound.args, **bound.kwargs), bound.arguments.items()
        stated = {name: _as_json(name, each) for name, each in arguments}
        model._remember(joints, {"call": make.__name__} | stated)
        return joints

    return call
