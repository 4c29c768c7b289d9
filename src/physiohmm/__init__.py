"""Sleep and ECG experiments with hidden Markov models."""
