"""The layers of the motion-language model: its two-branch GPT-2 and its diffusion head."""
