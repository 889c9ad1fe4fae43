"""The tasks that a model is fine-tuned for, by the names that the setting `task` takes."""

from surefoot.finetuning.tasks.answering import Answering
from surefoot.finetuning.tasks.base import FinetuneTask
from surefoot.finetuning.tasks.classification import Classification
from surefoot.finetuning.tasks.regression import Regression
from surefoot.finetuning.tasks.tagging import Tagging

TASKS: dict[str, type[FinetuneTask]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "answering": Answering,
}
