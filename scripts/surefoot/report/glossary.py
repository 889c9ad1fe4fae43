"""What each row and each column of a table of scores means, and which way is better."""

from typing import NamedTuple

from surefoot.wording.scores import BROUGHT

HIGHER, LOWER, LIKE_REAL = "↑", "↓", "→"
ARROWS = {HIGHER: "higher is better", LOWER: "lower is better", LIKE_REAL: "nearer real is better"}


class Metric(NamedTuple):
    arrow: str
    meaning: str


METRICS = {
    **{
        f"r_precision_{top}": Metric(
            HIGHER, f"How often a text's own motion is {rank} to it, in a pool of test motions."
        )
        for top, rank in enumerate(("nearest", "among the 2 nearest", "among the 3 nearest"), 1)
    },
    "fid": Metric(LOWER, "The Fréchet distance between these motions' embeddings and real ones'."),
    "mm_dist": Metric(LOWER, "The mean distance between a text's embedding and its motion's."),
    "diversity": Metric(LIKE_REAL, "The mean distance between two random motions."),
    "multimodality": Metric(HIGHER, "The mean distance between two motions for the same text."),
    "movement": Metric(LIKE_REAL, "How much the joints move, as a share of the real clips'."),
    "foot_sliding": Metric(
        LOWER,
        "How fast the stillest foot slides on the floor. A frozen pose glides at its clip's mean "
        "velocity, so it slides too.",
    ),
    "mpjpe_mm": Metric(LOWER, "The mean distance of a reconstructed joint from the real one."),
    "bleu_1": Metric(HIGHER, "The percentage of a caption's words that the references have."),
    "bleu_4": Metric(
        HIGHER, "The overlap with the references in runs of up to four words, from 0 to 100."
    ),
    "rouge_l": Metric(
        HIGHER, "The longest sequence of words shared with a reference, from 0 to 100."
    ),
    "cider": Metric(
        HIGHER, "The overlap with the references, in which rare words count more, times 100."
    ),
    "bertscore": Metric(
        HIGHER, "The likeness in meaning to the references, by a language model, up to 100."
    ),
    "accuracy": Metric(HIGHER, "The share of rows that get the right label."),
    "macro_f1": Metric(HIGHER, "The mean of the labels' F1 scores, so that rare labels count."),
    "matthews": Metric(HIGHER, "The correlation of predicted and true labels. Guessing gives 0."),
    "pearson": Metric(HIGHER, "The linear correlation of predicted and true values."),
    "spearman": Metric(HIGHER, "The correlation of the predicted and true values' ranks."),
    "rmse": Metric(LOWER, "The root of the mean squared error, in the label's own unit."),
    "entity_f1": Metric(HIGHER, "The harmonic mean of precision and recall over whole entities."),
    "precision": Metric(HIGHER, "The share of predicted entities that are right."),
    "recall": Metric(HIGHER, "The share of true entities that are found."),
    "exact_match": Metric(HIGHER, "The share of answers that equal a true answer."),
    "f1": Metric(HIGHER, "The overlap in words between the answer and the nearest true one."),
    "val_loss": Metric(LOWER, "The cross entropy of hidden tokens in held-out text, in nats."),
    "train_loss": Metric(
        LOWER, "The mean cross entropy of hidden tokens over the last steps, in nats."
    ),
    "unigram_entropy": Metric("", "The held-out loss of a baseline that knows only frequencies."),
}
ROWS = {
    "real": "The real test clips. A model can outscore them with motions that are more typical.",
    "shuffled": "The real clips paired with other clips' captions, which is chance.",
    "frozen": "Each real clip's mean pose, gliding at its mean velocity. A useful model beats it.",
    "reversed": "Each real clip played backwards, which shows whether the evaluator sees order.",
    "vae": "The real clips, encoded and decoded by the VAE. Generation goes through that decoder.",
    BROUGHT: "The model that this study started from, before it trained on.",
    "stage1": "The model after stage 1, which learns text to motion.",
    "stage2_align": "The model after it has also learned to caption and to continue motions.",
    "stage2_instruct": "The model after it has learned these objectives as instructions.",
    "stage3": "The final model, whose text branch was trained too.",
    "pretrained": "This study's model. For a task, it is fine-tuned on the table.",
    "baseline": "The same model without this study's pretraining, fine-tuned on the table.",
    "linear": "TF-IDF with logistic regression, which takes seconds and has no seed.",
    "unigram": "A model that knows only how frequent each token or word is.",
    "start": "The starting model, before this study pretrained it further.",
    "gain": "The pretrained model's score less the baseline's.",
}
