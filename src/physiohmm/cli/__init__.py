"""The `physiohmm` command."""
