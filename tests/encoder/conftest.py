import pytest

from harness import Steps
from made_up_encoders import KINDS, write_encoder
from made_up_tasks import corpus
from surefoot.store.hub import commit_of


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return {kind: write_encoder(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    (path := tmp_path_factory.mktemp("text") / "text.txt").write_text(corpus())
    return path


@pytest.fixture
def steps_of(released, text, tmp_path):
    """Makes a study's graph, for a kind or a hub's name. With `train`, it pretrains further."""

    def graph(kind="distilbert", **sections):
        is_tiny = kind in released
        encoder = {"model": {"path": str(released[kind])} if is_tiny else {"hub": kind}}
        if "train" in sections:
            encoder["corpus"] = {"files": str(text)}
            usual = {
                "steps": 6,
                "save_steps": 2,
                "batch_size": 4,
                "seq_len": 24,
                "learning_rate": 3e-3 if is_tiny else 5e-5,
            }
            sections["train"] = usual | sections["train"]
        return Steps(tmp_path / "results", {"encoder": encoder | sections}, commit_of=commit_of)

    return graph
