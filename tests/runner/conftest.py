import pytest

from surefoot.artifacts.manifest import step_config
from surefoot.selftest.study import TinyStudy


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return TinyStudy(tmp_path_factory.mktemp("study"))


@pytest.fixture(params=["pretrain", "vae", "text_model", "evaluator", "stage3"])
def trainer(request, text_branch, motion_branch):
    """Makes a step, its config and its inputs."""
    motion = motion_branch.settings
    data = {"dataset": motion_branch.samples}

    def job(dropout, steps=6, save_steps=2):
        schedule = {"steps": steps, "save_steps": save_steps}
        match request.param:
            case "pretrain":
                wanted = text_branch.pretrain_config(**schedule, dropout=dropout, dropatt=dropout)
                return (
                    "text.pretrain",
                    wanted,
                    {"records": text_branch.records, "index": text_branch.index},
                )
            case "vae":
                own = motion.vae.model_dump() | schedule | {"dropout": dropout, "joint_weight": 1}
                return "motion.vae", step_config(1, 0, vae=own), data
            case "text_model":
                wanted = step_config(1, 0, text_model=motion.text_model.model_dump() | schedule)
                return "motion.text_model", wanted, data | {"start": motion_branch.tokenizer}
            case "evaluator":
                own = motion.evaluator.model_dump() | {"movement": schedule, "matching": schedule}
                return (
                    "motion.evaluator",
                    step_config(1, 0, evaluator=own),
                    data | {"word_vectors": motion_branch.words},
                )
            case "stage3":
                wanted, inputs = motion_branch.stage_job("stage3", **schedule)
                wanted.settings["model"]["dropout"] = dropout
                return "motion.stage", wanted, inputs

    return job
