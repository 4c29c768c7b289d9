"""Dimension reduction (scaling, LDA) and vector quantization (k-means, LVQ)."""
