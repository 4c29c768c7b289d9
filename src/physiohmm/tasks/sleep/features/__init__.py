"""Features of each epoch, for staging sleep."""
