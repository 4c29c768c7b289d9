"""Kinds of model that any task can train: from a design and sequences to a fitted model."""
