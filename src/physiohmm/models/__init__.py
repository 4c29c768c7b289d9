"""Estimators, and the kinds of model that configure them. Nothing here knows any physiology."""

from physiohmm.models import kinds

__all__ = ["kinds"]  # Importing it registers the built-in kinds.
