"""The users' commands.

`pip install` provides cyclopts alone, under any Python from 3.11 on. That is enough for help and
for `init`. Other commands start again in the locked environment, and import their parts only there.
"""
