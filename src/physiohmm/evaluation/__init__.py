"""Splitting by subject, and measuring agreement with a reference."""
