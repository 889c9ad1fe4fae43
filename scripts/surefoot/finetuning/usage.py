"""The code in a fine-tuned model's card, which defines `predict` with transformers alone."""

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
XLNET_TAGGING = '''\
from transformers import pipeline

tag = pipeline("token-classification", folder, ignore_labels=[])


def predict(text):
    """Returns a tag for each word and punctuation mark of a text that fits the model's window."""
    pieces = tag(text)
    starts = [n for n, piece in enumerate(pieces) if piece["word"].startswith("▁")]
    return [pieces[n + (pieces[n]["word"] == "▁")]["entity"] for n in starts]
'''
ENCODER_TAGGING = '''\
from transformers import AutoModelForTokenClassification, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForTokenClassification.from_pretrained(folder).requires_grad_(False)


def predict(words):
    """Returns a tag for each of a list of words that fits the model's window."""
    given = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    tags = [model.config.id2label[n] for n in model(**given).logits[0].argmax(1).tolist()]
    starts = [given.word_to_tokens(number).start for number in range(len(words))]
    return [tags[n + (given.tokens()[n] == "▁")] for n in starts]
'''
ANSWERING = '''\
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForQuestionAnswering.from_pretrained(folder).requires_grad_(False)


def predict(context, question):
    """The passage comes first. A long one is read in windows that overlap by half."""
    room = tokenizer.model_max_length - tokenizer.num_special_tokens_to_add(pair=True)
    asked = tokenizer(question, add_special_tokens=False).encodings[0].offsets[: room // 2]
    windows = tokenizer(
        context, question[: asked[-1][1]], truncation="only_first",
        stride=(room - len(asked)) // 2, return_overflowing_tokens=True,
    )
    spans, none = [], []
    for number, window in enumerate(windows.encodings):
        given = {{key: torch.tensor([windows[key][number]]) for key in tokenizer.model_input_names}}
        starts, ends = (logits[0].log_softmax(0).tolist() for logits in model(**given)[:2])
        passage = [place for place, text in enumerate(window.sequence_ids) if text == 0]
        cls = window.ids.index(tokenizer.cls_token_id)
        none.append(starts[cls] + ends[cls])
        spans += [
            (starts[first] + ends[last], window.offsets[first][0], window.offsets[last][1])
            for first in passage
            for last in range(first, min(passage[-1] + 1, first + {longest}))
        ]
    score, start, end = max(spans)
    return {unless}context[start:end].strip()
'''


def usage_of(task: str, labels: list[str], tagging: str) -> str:
    if task != "answering":
        return {"classification": CLASSIFICATION, "regression": REGRESSION, "tagging": tagging}[
            task
        ]
    unless = '"" if min(none) > score else ' if NO_ANSWER in labels else ""
    return ANSWERING.format(longest=LONGEST_ANSWER, unless=unless)
