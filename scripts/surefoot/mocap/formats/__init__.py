"""A module or a folder for each format of capture. `recording` lists their `read` functions."""
