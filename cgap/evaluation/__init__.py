"""Few-shot experiments: seeded draws, one interface over all methods, and their figures."""
