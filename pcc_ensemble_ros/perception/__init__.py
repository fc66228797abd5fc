"""Cropping, normalising, and reading fruit and stem from a completion."""
