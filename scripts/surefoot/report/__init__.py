"""The report and the comparison of runs: pages that work offline."""
