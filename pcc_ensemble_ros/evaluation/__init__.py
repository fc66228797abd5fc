"""Scores, benchmarks and pictures."""
