"""Trusses, scenes and a depth camera for training, tests and the demo."""
