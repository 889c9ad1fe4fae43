"""For the report: held-out text with the model's guesses, and a digest of what it was scored on."""

from pathlib import Path

from surefoot.artifacts.files import checksum, digest_of
from surefoot.artifacts.job import Job
from surefoot.config.brought import records_folder
from surefoot.config.xlnet import PretrainSettings
from surefoot.records.reading import RecordSet
from surefoot.text.encoding import Encoder
from surefoot.text.symbols import WORD_MARK
from surefoot.xlnet import weights
from surefoot.xlnet.pretraining import Pretraining

SAMPLES = 4


def run(job: Job, *, model: Path, records: Path, index: Path, tokenizer: Path) -> None:
    record_set = RecordSet(records_folder(records), job.read(index, "record_index"))
    xlnet = weights.load(job.read(model, "xlnet")).eval()
    encoder = Encoder.of(job.read(tokenizer, "tokenizer"))
    words = [piece.replace(WORD_MARK, " ") for piece in encoder.vocabulary]
    task = Pretraining(xlnet, record_set, PretrainSettings(), 0)
    with job.publish("filled_in") as draft:
        draft.facts = {
            "held_out": digest_of([checksum(file.path) for file in record_set.splits["dev"]]),
            "samples": [
                [(words[piece], None if guess is None else words[guess]) for piece, guess in row]
                for row in (task.filled_in(SAMPLES) if task.held_out else [])
            ],
        }
