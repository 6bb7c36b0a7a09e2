"""The study, from tables and jobs to a result. Start at pipeline.py."""
