# Rhythm stretches in simulated ECGs. Needs no network.
task: segments
dataset: synthetic-ecg
