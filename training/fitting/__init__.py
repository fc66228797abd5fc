"""The training loop, and the jobs and searches that run it."""
