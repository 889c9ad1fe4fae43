"""Plans configs with odd names and values. A test runs it, as its limits bind the whole process."""

import random
import resource
import signal
import sys
from collections import Counter
from functools import reduce
from pathlib import Path

import yaml

from surefoot.config.dotted import known_settings, merged, nested
from surefoot.config.loading import read_config
from surefoot.errors import UserError
from surefoot.workflow.plan import Plan

CPU_SECONDS, MEMORY_BYTES = 5, 2 * 2**30
NAMES = [
    "lr=0.1", "a b", " a", "a ", "", ".", "..", "../up", "a/b", "{1}", "{a}", "<x>", "*", "[key]",
    "a\nb", "a\0b", "größe", "\N{SNOWMAN}", "\udce9", "x" * 61, "y" * 300, "-", "~", "~nobody/x",
    "/", "/**", "a." * 600 + "b", "name", "xlnet", "path", 1, 0.5, True, None,
]  # fmt: skip
NUMBERS = [0, -1, 1, 2, 7, 0.5, 1e-300, 10**6, 10**12, 2**63, 10**400, 1e308, 1e999, float("nan")]
STARTS = [
    {"xlnet": {"preset": "demo"}},
    {"motion": {"preset": "demo"}},
    {"xlnet": {"corpus": {"files": "text.txt"}, "finetune": {"table": "table.tsv"}}},
    {"motion": {"dataset": {"sources": [{"path": "take.bvh", "captions": "table.tsv"}]}}},
]


def odd_value(rng, depth=0):
    match rng.randrange(7 if depth < 2 else 5):
        case 0 | 1:
            return rng.choice(NAMES)
        case 2 | 3 | 4:
            return rng.choice(NUMBERS)
        case 5:
            return [odd_value(rng, depth + 1) for _ in range(rng.randrange(3))]
        case 6:
            return {rng.choice(NAMES): odd_value(rng, depth + 1) for _ in range(rng.randrange(3))}


def odd_config(rng):
    start = rng.choice(STARTS)
    absent = tuple({"xlnet", "motion"} - set(start))
    keys = [key for key in known_settings() if not key.startswith(absent)]

    def change():
        key, value = rng.choice(keys), odd_value(rng)
        if ".sources." in key:
            source = {"path": "take.bvh", "captions": "table.tsv", key.rpartition(".")[2]: value}
            return nested("motion.dataset.sources", [source])
        variant = rng.choice([None, {key: value}, {rng.choice(NAMES): value}, value])
        return rng.choice([
            *[nested(key, value)] * 5,
            nested(key, {rng.choice(NAMES): value}),
            {"variants": {rng.choice(NAMES): variant}},
            {"variants": [{"name": rng.choice(NAMES)}]},
            {rng.choice(NAMES): value},
        ])  # fmt: skip

    return reduce(merged, [change() for _ in range(rng.choice([1, 1, 2, 4]))], start)


def plan(path):
    planned = Plan(read_config(path), [path], cores=2, uses_slurm=lambda: True)
    planned.check_results()
    assert planned.jobs


def too_slow(*_):
    raise RuntimeError(f"It took {CPU_SECONDS} s of CPU time.")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, too_slow)
    for name in ("text.txt", "table.tsv", "take.bvh"):
        Path(name).write_text("text\tlabel\tid\tcaption\nA man walks.\tx\ttake\twalk\n")
    outcomes = Counter()
    for seed in range(int(sys.argv[1])):
        text = yaml.safe_dump(odd_config(random.Random(seed)), sort_keys=False)
        (config := Path("config.yaml")).write_text(text)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            plan(config)
            outcomes["planned"] += 1
        except UserError:
            outcomes["refused"] += 1
        except Exception as error:
            outcomes["crashed"] += 1
            print(f"{seed}: {error!r:.200} for\n{text:.400}", file=sys.stderr)
    print(outcomes["planned"], outcomes["refused"], outcomes["crashed"])
