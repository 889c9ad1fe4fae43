"""One module a rule. Its `node` declares the step, and its `run` makes the artifact.

The plan imports every module, in an environment without PyTorch or TensorFlow. Each therefore
imports what it computes with inside `run`.
"""
