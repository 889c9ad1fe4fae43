"""What the Snakefile and the rules call: the checked plan, and where each step runs."""
