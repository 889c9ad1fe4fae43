"""How close a model's captions come to the references, times 100 as papers print it."""

import contextlib
import re
import warnings
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from surefoot.config.sections.motion import BertScoreSettings
from surefoot.errors import UserError
from surefoot.internals import replace_tokenizer
from surefoot.mocap.samples import Sample

# It only reads that array.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module="bert_score")
REFERENCES = 3
REFERENCES_IN_WORDS = "three raw captions, in lower case and without punctuation, not lemmatised"
References = tuple[str, ...]


def references_of(sample: Sample) -> References:
    """Returns three references. Fewer are filled up by repeating the first, as in the benchmark."""
    captions = [note.caption for note in sample.annotations]
    return tuple((captions + captions[:1] * REFERENCES)[:REFERENCES])


def _words(caption: str) -> str:
    return " ".join(re.sub(r"[!-/:-@\[-`{-~]", " ", caption.lower()).split())


def overlap_scores(captions: Sequence[str], references: Sequence[References]) -> dict[str, float]:
    said = {row: [_words(caption)] for row, caption in enumerate(captions)}
    wanted = {row: list(map(_words, each)) for row, each in enumerate(references)}
    bleu, _ = Bleu(4).compute_score(wanted, said, verbose=0)
    scores = {
        "bleu_1": bleu[0],
        "bleu_4": bleu[3],
        "rouge_l": Rouge().compute_score(wanted, said)[0],
        "cider": Cider().compute_score(wanted, said)[0],
    }
    return {name: 100 * float(score) for name, score in scores.items()}


class BertScore:
    """Mean F1 with idf weights, rescaled if the library has a baseline for the model."""

    def __init__(
        self, folder: Path, settings: BertScoreSettings, split: Sequence[Sample], device: str
    ) -> None:
        # These take seconds to import, and few studies ask for them.
        from bert_score import BERTScorer
        from transformers import AutoConfig, AutoTokenizer

        if settings.layer > (layers := AutoConfig.from_pretrained(folder).num_hidden_layers):
            raise UserError(
                f"motion.scoring.bertscore.layer is {settings.layer}, and {settings.hub} has "
                f"{layers} layers. Choose one of them: the authors use 10 for roberta-base."
            )
        name = str(settings.hub).rpartition("/")[2]
        baseline = files("bert_score") / "rescale_baseline" / "en" / f"{name}.tsv"
        self.is_rescaled = baseline.is_file()
        rescaling = {"rescale_with_baseline": self.is_rescaled, "baseline_path": str(baseline)}
        with contextlib.chdir(folder):  # The library takes any path with "t5" in it for a T5.
            self.scorer = BERTScorer(
                ".", settings.layer, device=device, nthreads=0, idf=True, lang="en", **rescaling
            )
        # It asks for RoBERTa's leading space at each call, which transformers 5 passes over.
        replace_tokenizer(self.scorer, AutoTokenizer.from_pretrained(folder, add_prefix_space=True))
        self.scorer.compute_idf([each for sample in split for each in references_of(sample)])
        self.known: dict[tuple[str, References], float] = {}

    def __call__(self, captions: Sequence[str], references: Sequence[References]) -> float:
        """Replications mostly repeat their captions, so each pair is scored once."""
        pairs = list(zip(captions, references, strict=True))
        if new := sorted(set(pairs) - self.known.keys()):
            said = [caption.strip() or "." for caption, _ in new]
            _, _, f1 = self.scorer.score(said, [list(each) for _, each in new])
            self.known.update(zip(new, f1.tolist(), strict=True))
        return 100 * float(np.mean([self.known[pair] for pair in pairs]))
