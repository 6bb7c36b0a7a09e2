"""Whether new rows are still like the training rows, and what that does to the predictions."""
