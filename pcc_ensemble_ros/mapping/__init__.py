"""Trusses across frames."""
