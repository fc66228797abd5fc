"""Simulated images for the segmenter and trussnet."""
