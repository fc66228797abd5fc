"""Pairs of partial and complete clouds, from the simulator, benchmarks and users."""
