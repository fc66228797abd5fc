"""Runs the pipeline on a recording, and reports on it."""
