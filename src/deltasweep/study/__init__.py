"""Folds x configurations: training them, scoring them, choosing a winner and judging it."""
