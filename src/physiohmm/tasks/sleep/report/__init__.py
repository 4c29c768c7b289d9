"""The report's sections on sleep."""
