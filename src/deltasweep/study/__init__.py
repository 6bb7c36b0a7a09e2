"""The pipeline: load, split, train and evaluate. Start at pipeline.py."""
