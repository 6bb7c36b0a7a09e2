"""What competes in a study: trials, which train in blocks on a split dataset, and their blend."""
