"""Writes the demo's made-up captures."""

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached


@cached
def node(context: Context) -> Node | None:
    return Node(run, version=2) if context.motion.uses_demo_mocap else None


def run(job: Job) -> None:
    from surefoot.demo.mocap import ALL_ACTIONS, TAKES_OF_EACH, write_takes

    with job.publish("demo_mocap") as draft:
        write_takes(draft.folder, TAKES_OF_EACH, ALL_ACTIONS)
