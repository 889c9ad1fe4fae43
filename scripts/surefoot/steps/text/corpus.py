"""Reads the user's text, and sets the held-out documents aside."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.graph import Context, Node, cached
from surefoot.steps.text import demo_text


@cached
def node(context: Context) -> Node | None:
    is_xlnet, named = context.branch == "xlnet", list(context.text.corpus.named_sets)
    demo = demo_text.node(context) if is_xlnet else None
    if not (demo or context.text.corpus.files):
        return None
    megabytes = context.megabytes(context.branch)
    return Node(
        run,
        version=2,
        **context.of_text("corpus"),
        settings={"corpus": context.setting(f"{context.branch}.corpus")}
        | ({"named_sets": named} if named else {}),
        inputs={"demo": demo},
        files=context.corpus_files,
        minutes=10 + megabytes / 50,
        gb=2 + megabytes / 5000,
    )


def run(job: Job, *, demo: Path | None = None) -> None:
    from surefoot.text.preparing import prepare_corpus

    prepare_corpus(job, demo=demo)
