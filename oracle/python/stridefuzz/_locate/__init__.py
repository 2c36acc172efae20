"""Finds the stage, the pass and the function in which a compiler goes wrong."""
