"""Models for ECG delineation."""
