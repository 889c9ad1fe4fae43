"""The tasks that XLNet is fine-tuned for, by the names that `xlnet.finetune.task` takes."""

from surefoot.xlnet.tasks.answering import Answering
from surefoot.xlnet.tasks.base import FinetuneTask
from surefoot.xlnet.tasks.classification import Classification
from surefoot.xlnet.tasks.regression import Regression
from surefoot.xlnet.tasks.tagging import Tagging

TASKS: dict[str, type[FinetuneTask]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "answering": Answering,
}
