"""Tensor operations, one a file, on CPU and GPU."""
