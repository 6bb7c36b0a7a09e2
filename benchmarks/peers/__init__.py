"""What a skilled user would write instead of deltasweep. Nothing here imports it."""
