"""Sleep models: their inputs, their defaults, and the built-in one."""
