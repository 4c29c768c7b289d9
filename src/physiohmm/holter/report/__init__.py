"""The Holter report."""
