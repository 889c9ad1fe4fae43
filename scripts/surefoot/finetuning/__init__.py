"""Fine-tunes a pretrained model and its baselines on a labelled table, and compares them.

It knows no model. A model brings its tokenizer, and a subclass of `heads.WithHead`.
"""
