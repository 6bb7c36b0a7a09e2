"""The simpler models that a network has to beat."""
