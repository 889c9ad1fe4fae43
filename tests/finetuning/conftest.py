"""One small pretrained XLNet, to be fine-tuned for any task."""

from functools import cache

import pytest

from finetuned import MAX_LEN, TRAINING
from harness import Steps, TextBranch
from made_up_tasks import corpus, write_table
from surefoot.config.dotted import merged


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    (text := tmp_path_factory.mktemp("words") / "words.txt").write_text(corpus())
    shape = {"model": {"d_model": 64, "n_head": 4}, "train": {"init": "original"}}
    words = TextBranch(text.parent, text, tokenizer={"vocab_size": 83}, **shape)

    def steps_of(task, table=None, branch=words, **finetune):
        table = table or write_table(task, tmp_path_factory.mktemp(task))
        finetune = TRAINING | {"task": task, "table": str(table), "max_len": MAX_LEN} | finetune
        return Steps(branch.folder, merged(branch.config, {"xlnet": {"finetune": finetune}}))

    return cache(steps_of)
