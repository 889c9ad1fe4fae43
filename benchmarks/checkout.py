"""The default XLNet and `generate`, by the user's commands, beside another checkout's."""

import json
from pathlib import Path
from statistics import median

from benchmarks.directing import WALK, captions
from benchmarks.measuring import measure, show
from surefoot import ROOT

PROMPTS, TURNS = 100, 3


def _compare(work: str, other: float, ours: float) -> None:
    show(work, f"{ours:.1f} s against {other:.1f} s: {other / ours:.2f} times as fast")


def run(data: Path, folder: Path, *, beside: Path, model: Path) -> None:
    """Both sides use `model`, so the older one must be able to read it."""
    sides = {folder / "other": beside / "run", folder / "ours": ROOT / "run"}
    prompts, config = folder / "prompts.txt", folder / "study.yaml"
    prompts.write_text("\n".join(captions(data, "val")[:PROMPTS]), encoding="utf-8")
    config.write_text(json.dumps({"xlnet": {"corpus": {"files": str(data / "text/novels")}}}))
    for own in sides:
        own.mkdir()

    def in_turns(*words: object, turns: int = 1) -> list[float]:
        seconds = [
            [measure(start, *words, folder=own).seconds for own, start in sides.items()]
            for _ in range(turns)
        ]
        return list(map(median, zip(*seconds, strict=True)))

    generate = "surefoot", "generate", model, "--out=made"
    _compare("one prompt", *in_turns(*generate, f"--text={WALK}", turns=TURNS))
    _compare(f"{PROMPTS} prompts", *in_turns(*generate, f"--prompts={prompts}"))
    options = "--cores=all", f"--configfile={config}"
    in_turns("snakemake", "records", *options)
    _compare("the target xlnet, from its records", *in_turns("snakemake", "xlnet", *options))
    for own in sides:
        metrics = json.loads((own / "results/xlnet/metrics.json").read_bytes())
        show(f"held-out loss, {own.name}", f"{metrics['val_loss']:.4f}")
