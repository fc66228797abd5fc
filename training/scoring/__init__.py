"""Measures trained networks, and picks among them."""
