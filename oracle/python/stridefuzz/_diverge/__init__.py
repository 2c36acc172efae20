"""Compares one call of a compiled graph with eager, and finds the first operator at which they part."""
