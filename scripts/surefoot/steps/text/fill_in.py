"""For the report: held-out text with the model's guesses, and a digest of what it was scored on."""

from pathlib import Path

from surefoot.artifacts import Job
from surefoot.artifacts.facts import FilledInFacts
from surefoot.config.inputs.artifacts import records_folder
from surefoot.config.sections.xlnet import PretrainSettings
from surefoot.disk import checksum, digest_of
from surefoot.graph import Context, Node, target
from surefoot.steps.text import gather_records, pretrain, tokenizer, verify_records

SAMPLES = 4


@target("xlnet_report")
def node(context: Context) -> Node | None:
    if not context.xlnet.has_text:
        return None
    return Node(
        run,
        version=1,
        inputs={
            "model": pretrain.node(context),
            "records": gather_records.own_or_brought(context),
            "index": verify_records.node(context),
            "tokenizer": tokenizer.node(context),
        },
        runtime="xlnet",
    )


def run(job: Job, *, model: Path, records: Path, index: Path, tokenizer: Path) -> None:
    from surefoot.records.reading import RecordSet
    from surefoot.text.encoding import Encoder
    from surefoot.text.symbols import WORD_MARK
    from surefoot.xlnet import weights
    from surefoot.xlnet.pretraining import Pretraining

    record_set = RecordSet(records_folder(records), job.read(index, "record_index"))
    xlnet = weights.load(job.read(model, "xlnet")).eval()
    encoder = Encoder.of(job.read(tokenizer, "tokenizer"))
    words = [piece.replace(WORD_MARK, " ") for piece in encoder.vocabulary]
    trainable = Pretraining(xlnet, record_set, PretrainSettings(), 0)
    with job.publish("filled_in") as draft:
        draft.facts = FilledInFacts(
            held_out=digest_of([checksum(file.path) for file in record_set.splits["dev"]]),
            samples=[
                [(words[piece], None if guess is None else words[guess]) for piece, guess in row]
                for row in (trainable.filled_in(SAMPLES) if trainable.held_out else [])
            ],
        )
