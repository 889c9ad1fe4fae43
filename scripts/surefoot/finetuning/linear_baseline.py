"""TF-IDF with logistic regression, which a classifier must beat to be worth its cost."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from surefoot.artifacts.facts import LinearBaselineFacts
from surefoot.finetuning.labelled import Labelled
from surefoot.finetuning.tasks.classification import Classification

PENALTIES = 1, 0.1, 0.01
NGRAMS: list[dict[str, Any]] = [
    {"token_pattern": r"\w+|\S", "ngram_range": (1, 2)},
    # Characters serve scripts without spaces, and words that have many forms.
    {"analyzer": "char_wb", "ngram_range": (1, 4)},
]
MOST_FEATURES = 100_000


def _features(table: Labelled) -> dict[str, sparse.csr_matrix]:
    """Returns each split's TF-IDF features. Each text of a pair has features of its own."""
    blocks: dict[str, list[sparse.csr_matrix]] = {split: [] for split in table.splits}
    for column in (0, 1):
        texts = {split: [row[column] for row in rows] for split, rows in table.splits.items()}
        for ngrams in NGRAMS if any(texts["train"]) else ():
            tfidf = TfidfVectorizer(sublinear_tf=True, max_features=MOST_FEATURES, **ngrams)
            blocks["train"].append(tfidf.fit_transform(texts["train"]))
            for split in ("val", "test"):
                blocks[split].append(tfidf.transform(texts[split]))
    return {split: sparse.hstack(each, format="csr") for split, each in blocks.items()}


def fit_and_predict(table: Labelled) -> tuple[list[int], LinearBaselineFacts]:
    """Returns the test rows' classes, at the best penalty by validation, and the fit's facts."""
    task, features = Classification(table.labels), _features(table)
    classes = np.array([row.label for row in table.splits["train"]])
    fits = []
    for penalty in PENALTIES:
        model = LogisticRegression(alpha=penalty, max_iter=1000).fit(features["train"], classes)
        scores = task.scores(task.tallies(table.splits["val"], model.predict(features["val"])))
        facts = LinearBaselineFacts(penalty=penalty, validation=scores)
        fits.append((scores[task.chosen_by], model.predict(features["test"]).tolist(), facts))
    return max(fits, key=lambda fit: fit[0])[1:]
