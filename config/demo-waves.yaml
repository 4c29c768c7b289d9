# P, QRS and T waves in simulated ECGs. Needs no network.
task: waves
dataset: synthetic-ecg
