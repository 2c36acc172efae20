"""The side of a torch target that must run inside the user's Python.

It needs only torch 2.0 or later. It measures and never judges: the checks are in C++.
"""
