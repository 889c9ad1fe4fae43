"""Whether a motion model does what prompts say, measured on its joints with no evaluator.

It is a yardstick: nothing that trains a model may import it, and its prompts stay as they are.
"""
