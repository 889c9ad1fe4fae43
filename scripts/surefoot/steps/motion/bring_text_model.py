"""Checks a GPT-2 folder weight by weight, and adopts it as the text model."""

from pathlib import Path

from tokenizers import Tokenizer

from surefoot.artifacts.files import checksum, read_json
from surefoot.artifacts.job import Job
from surefoot.artifacts.manifest import MANIFEST
from surefoot.config.brought import GPT2_FILES
from surefoot.errors import UserError
from surefoot.motion_lm.text_model import load_gpt2, save_gpt2
from surefoot.motion_lm.vocabulary import Vocabulary


def run(job: Job, *, gpt2: Path) -> None:
    folder = gpt2.parent if gpt2.name == MANIFEST else gpt2
    job.inputs |= {name: checksum(folder / name) for name in GPT2_FILES}
    model, end_of_text = load_gpt2(folder), read_json(folder / "config.json")["eos_token_id"]
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception as error:  # The library raises nothing narrower.
        raise UserError(
            f"{folder}/tokenizer.json is damaged ({error}). Download it again."
        ) from error
    size, needed = model.shape.vocab_size, max(tokenizer.get_vocab_size(), end_of_text + 1)
    if needed > size:
        raise UserError(
            f"{folder}: the tokenizer and eos_token_id need {needed} ids, and the model has {size}. "
            "Bring the files that belong together."
        )
    with job.publish("text_model") as draft:
        save_gpt2(model, end_of_text, draft.folder)
        draft.facts = Vocabulary(tokenizer, size, end_of_text).save(draft.folder)
