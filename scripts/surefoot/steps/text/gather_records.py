"""Puts the shards' files into one folder, laid out as the original's."""

from pathlib import Path

from surefoot.artifacts import Artifact, Job
from surefoot.artifacts.facts import RecordsFacts, RecordShardFacts, TokenizerFacts
from surefoot.disk import link_or_copy, write_json
from surefoot.graph import Context, Input, Node, cached
from surefoot.graph.users_files import RECORDS
from surefoot.steps.text import corpus, tokenizer, write_records


@cached
def node(context: Context) -> Node:
    return Node(
        run,
        version=1,
        name="records",
        rule="gather_records",
        settings={"records": context.setting("xlnet.records")},
        inputs={
            "written": write_records.node(context),
            "corpus": corpus.node(context),
            "tokenizer": tokenizer.node(context),
        },
        public={"xlnet/records": ""},
        minutes=10 + context.xlnet.records.num_passes * context.megabytes("xlnet") / 1000,
    )


def own_or_brought(context: Context) -> Input:
    return context.files(RECORDS) or node(context)


def run(job: Job, *, written: list[Path], corpus: Path, tokenizer: Path) -> None:
    text, pieces = job.read(corpus, "corpus"), job.read(tokenizer, "tokenizer")
    # Shards are left out of the manifest's inputs, which is then the same for any number of them.
    shards = [Artifact.open(path, "record_shard") for path in written]
    job.notices += shards[0].manifest.notices
    with job.publish("records") as draft:
        (draft.folder / "tfrecords").mkdir()
        for shard in shards:
            for name in shard.manifest.checksums:
                link_or_copy(shard.folder / name, draft.folder / "tfrecords" / name)
        origin = {"sp_path": "../tokenizer/spiece.model", "input_glob": f"corpus {text.digest}"}
        of_pieces, of_shard = pieces.facts_as(TokenizerFacts), shards[0].facts_as(RecordShardFacts)
        info = {"vocab_size": of_pieces["vocab_size"]} | of_shard["layout"] | origin
        write_json(draft.folder / "corpus_info.json", info)
        draft.facts = RecordsFacts(**of_shard, **of_pieces, tokenizer=pieces.digest)
