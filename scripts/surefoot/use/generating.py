"""The command `generate`, which writes each motion in its formats."""

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from surefoot.disk import atomic
from surefoot.errors import UserError, printable
from surefoot.use import tables
from surefoot.use.formats import Formats, Take
from surefoot.use.limits import STANDARD_INPUT, USUAL_FRAMES
from surefoot.use.recording import Joints
from surefoot.use.requests import Generation, Options
from surefoot.use.trained_model import TrainedModel, load_motion_model
from surefoot.use.writing import name_of, write_each

log = logging.getLogger("surefoot")


class Order(NamedTuple):
    name: str
    options: Options
    make: Callable[..., Joints]
    """Makes the motion from a seed and a guidance scale."""


def _of_prompt(model: TrainedModel, prompt: tables.Prompt, path: np.ndarray | None) -> Order:
    where, text, options, name = prompt
    try:
        if options.loop and path is not None:
            raise UserError("A loop follows no path. Leave out one of the two.")
        text = model.check(text, options.frames if path is None else None, loop=options.loop)
    except UserError as error:
        raise UserError(f"{where}: {error}" if where else str(error)) from error
    make = (
        partial(model.loop, text, options.frames)
        if options.loop
        else partial(model.generate, text, options.frames, path=path)
    )
    return Order(name or text, options, make)


def _typed(model: TrainedModel, request: Generation, path: np.ndarray | None) -> Iterator[Order]:
    """Takes lines as they come. A refused one ends nothing, but sets the exit status."""
    refused = 0
    for number, line in enumerate(sys.stdin.buffer, 1):
        if text := line.decode("utf-8-sig", "surrogateescape").strip():
            try:
                yield _of_prompt(
                    model, tables.Prompt(f"line {number}", text, request.options), path
                )
            except UserError as error:
                log.error("error: %s", error)
                refused += 1
    if refused:
        raise UserError(f"{refused} line(s) gave no motion, as is said above.")


def _of_clips_or_timeline(
    model: TrainedModel, request: Generation, path: np.ndarray | None
) -> Order:
    text, frames = request.text, request.options.frames or USUAL_FRAMES
    if request.timeline:
        parts = tables.read_timeline(request.timeline, request.capture.encoding)
        return Order(
            request.timeline.stem, request.options, partial(model.timeline, parts, path=path)
        )
    first, *others = (model.read(clip, **dict(request.capture)) for clip in request.clips)
    make: Callable[..., Joints] = partial(model.extend, first, frames, text=text)
    if text and request.span:
        make = partial(model.edit, first, *request.span, text)
    elif others:
        make = partial(model.between, first, others[0], frames, text=text)
    return Order(
        " ".join([*(clip.stem for clip in request.clips), text or ""]), request.options, make
    )


def _takes(
    model: TrainedModel, request: Generation, orders: Iterable[Order]
) -> Iterator[tuple[Order, int, Take]]:
    """Makes the motions. Each has its own noise, so it is the same whatever `count` is."""
    files = filter(None, (*request.clips, request.timeline, request.path))
    read, made = [printable(path.name) for path in files], Counter[tuple[str, int]]()
    for order in orders:
        options, key = order.options, (name_of(order.name), order.options.seed)
        for number in range(made[key], made[key] + request.count):
            joints = order.make(seed=(options.seed, number), guidance=options.guidance)
            made_by = model.record_of(joints) | ({"files": read} if read else {})
            yield order, number, Take(joints, options.writing, made_by)
        made[key] += request.count


def _refuse_equal_names(prompts: list[tables.Prompt]) -> None:
    first: dict[str, tables.Prompt] = {}
    for prompt in prompts:
        name = " ".join((prompt.name or prompt.text).split())
        if first.setdefault(name, prompt) is not prompt:
            raise UserError(
                f"{prompt.where}: {name!r} names an earlier row too, and an engine finds an "
                "animation by its name. Give each row its own, in a column `name`."
            )


def generate(request: Generation) -> None:
    is_typed, options = str(request.prompts) == STANDARD_INPUT, request.options
    prompts = (
        [tables.Prompt("", request.text, options)] if request.text and not request.clips else []
    )
    if request.prompts and not is_typed:
        prompts = tables.read_prompts(request.prompts, request.capture.encoding, options)
    if request.together:
        _refuse_equal_names(prompts)
    if not request.timeline:  # One short motion is too little work to share among threads.
        torch.set_num_threads(1)
    model, path = load_motion_model(request.model, request.device), None
    writings = [each.options.writing for each in prompts] or [options.writing]
    names = request.formats if request.out else ["glb"]
    formats = Formats(names, model.skeleton, request.rig, request.capture, writings)
    if request.path:
        path = np.array(tables.read_path(request.path, request.capture.encoding))
        path[:, :2] /= formats.stride
    # All prompts of a file are checked before the first motion is made.
    orders: Iterable[Order] = [_of_prompt(model, each, path) for each in prompts]
    if not prompts:
        orders = (
            _typed(model, request, path)
            if is_typed
            else [_of_clips_or_timeline(model, request, path)]
        )
    takes: Iterable[tuple[Order, int, Take]] = _takes(model, request, orders)
    if request.together:
        takes = list(takes)
        animations = {
            order.name + (f"_{number}" if request.count > 1 else ""): take
            for order, number, take in takes
        }
        with atomic(request.together) as unfinished:
            unfinished.write_bytes(formats.together(animations))
        print(request.together)
    if request.out:
        motions = 0 if is_typed else max(1, len(prompts)) * request.count
        named = (
            (name_of(order.name), f"_seed{order.options.seed}_{number}", take)
            for order, number, take in takes
        )
        write_each(formats, named, request.out, motions)
