"""Models of events, and the built-in ones."""
