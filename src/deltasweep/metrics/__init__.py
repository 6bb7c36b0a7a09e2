"""What predictions are worth: metrics, their intervals, calibration and tests, as functions of arrays."""
