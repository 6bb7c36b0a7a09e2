"""What any layer may use: the pieces of sentences, and care for the process that we run in."""
