"""The code in a fine-tuned XLNet's model card, which defines `predict` with transformers alone."""

from surefoot.finetuning.tasks.answering import LONGEST_ANSWER, NO_ANSWER

CLASSIFICATION = """\
from transformers import pipeline

classify = pipeline("text-classification", folder, truncation=True)


def predict(text, text2=None):
    return classify({"text": text, "text_pair": text2})["label"]
"""
REGRESSION = """\
from transformers import pipeline

score = pipeline("text-classification", folder, truncation=True, function_to_apply="none")


def predict(text, text2=None):
    return score({"text": text, "text_pair": text2})["score"]
"""
TAGGING = '''\
from transformers import pipeline

tag = pipeline("token-classification", folder, ignore_labels=[])


def predict(text):
    """Returns a tag for each word and punctuation mark of a text that fits the model's window."""
    pieces = tag(text)
    starts = [n for n, piece in enumerate(pieces) if piece["word"].startswith("▁")]
    return [pieces[n + (pieces[n]["word"] == "▁")]["entity"] for n in starts]
'''
ANSWERING = '''\
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForQuestionAnswering.from_pretrained(folder).requires_grad_(False)


def predict(context, question):
    """The passage comes first. A long one is read in windows that overlap by half."""
    room = tokenizer.model_max_length - 3
    asked = tokenizer(question, add_special_tokens=False).encodings[0].offsets[: room // 2]
    windows = tokenizer(
        context, question[: asked[-1][1]], truncation="only_first",
        stride=(room - len(asked)) // 2, return_overflowing_tokens=True,
    )
    spans, none = [], []
    for window in windows.encodings:
        found = model(torch.tensor([window.ids]), token_type_ids=torch.tensor([window.type_ids]))
        starts, ends = (logits[0].log_softmax(0).tolist() for logits in found[:2])
        count = window.sequence_ids.count(0)
        none.append(starts[-1] + ends[-1])
        spans += [
            (starts[first] + ends[last], window.offsets[first][0], window.offsets[last][1])
            for first in range(count)
            for last in range(first, min(count, first + {longest}))
        ]
    score, start, end = max(spans)
    return {unless}context[start:end].strip()
'''


def usage_of(task: str, labels: list[str]) -> str:
    if task != "answering":
        return {"classification": CLASSIFICATION, "regression": REGRESSION, "tagging": TAGGING}[
            task
        ]
    unless = '"" if min(none) > score else ' if NO_ANSWER in labels else ""
    return ANSWERING.format(longest=LONGEST_ANSWER, unless=unless)
