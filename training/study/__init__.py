"""The experiments of both papers, each run from a plan."""
