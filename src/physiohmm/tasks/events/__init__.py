"""Episodes of named events in a long recording, such as atrial fibrillation or apnea."""
