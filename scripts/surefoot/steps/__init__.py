"""One module a rule: settings and paths in, an artifact out. Each has `run(job, ...)`."""
