"""Clouds and the bytes and files that they come in."""
