"""Puts the shards' files into one folder, laid out as the original's."""

from pathlib import Path

from surefoot.artifacts.files import link_or_copy, write_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import Artifact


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
        info = {"vocab_size": pieces.facts["vocab_size"]} | shards[0].facts["layout"] | origin
        write_json(draft.folder / "corpus_info.json", info)
        draft.facts = shards[0].facts | pieces.facts | {"tokenizer": pieces.digest}
