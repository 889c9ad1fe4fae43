import torch
from transformers import AutoModel

from surefoot.captions.bert import Bert
from surefoot.selftest.text_encoder import write_text_encoder


def test_our_bert_gives_the_very_states_of_transformers(tmp_path):
    stock = AutoModel.from_pretrained(write_text_encoder(tmp_path / "masked", ["a person walks"]))
    stock.save_pretrained(tmp_path)
    (tmp_path / "tokenizer.json").touch()
    ids = torch.randint(60, (3, 9), generator=torch.Generator().manual_seed(0))
    assert torch.equal(Bert.of(tmp_path)(ids)[0], stock(ids).last_hidden_state)
    assert (
        Bert.of(tmp_path / "masked") is None
    )  # Its names have a prefix, so transformers loads it.
