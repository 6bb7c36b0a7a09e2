"""Which of two models is better on the same rows, and what differs between them."""
