"""Completed points: drawn on the fruit and stem, or chosen from point networks by a criterion."""
