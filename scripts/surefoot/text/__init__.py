"""The corpus, its tokenizer, and text as ids."""
