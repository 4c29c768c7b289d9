"""Sleep staging."""
