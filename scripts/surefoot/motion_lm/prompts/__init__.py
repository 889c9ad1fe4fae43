"""The wording of prompts and answers, and their token ids."""
