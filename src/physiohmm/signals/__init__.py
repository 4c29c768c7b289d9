"""Signals as arrays: recordings, epochs, spectra, quality and heartbeats."""
