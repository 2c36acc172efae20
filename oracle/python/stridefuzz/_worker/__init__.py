"""The processes that answer the harness, and how they start."""
