"""Timings of every part, each beside its baseline in the same run."""
