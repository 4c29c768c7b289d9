# P, QRS and T waves in simulated ECGs. Needs no network.
task: waves
dataset: synthetic-ecg
models:
  default: {kind: hybrid, members: 2, hidden: 64, passes: 3}   # brief, since these waves are easy
