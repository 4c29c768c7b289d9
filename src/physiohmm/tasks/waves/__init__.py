"""Marking the P wave, QRS complex and T wave."""
