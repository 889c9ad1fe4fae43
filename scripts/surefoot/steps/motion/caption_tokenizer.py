"""Trains the text model's tokenizer on the captions, with the text branch's step."""

from surefoot.graph import Context, Node, cached
from surefoot.graph.settings import Setting
from surefoot.steps.motion import caption_corpus
from surefoot.steps.text import tokenizer


@cached
def node(context: Context) -> Node:
    size = context.setting("motion.text_model", only=["vocab_size"])
    return Node(
        tokenizer.run,
        version=tokenizer.VERSION,
        name="caption_tokenizer",
        settings={
            "tokenizer": Setting(
                size.name, size.value | {"uncased": True, "character_coverage": 1}
            ),
            "key": "motion.text_model.vocab_size",
            "exact": False,
        },
        inputs={"corpus": caption_corpus.node(context)},
    )
