"""What predictions are worth: metrics, their intervals, baselines and reasons."""
