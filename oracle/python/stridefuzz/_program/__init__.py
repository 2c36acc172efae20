"""A user's program: how it is loaded, what state it has, and other ways to call it."""
