"""Measures what a call does to its tensors and its state. It never judges."""
