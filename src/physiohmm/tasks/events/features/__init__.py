"""Features of each step, from beat times and from the ECG."""
