# Heartbeat classes in simulated ECGs. Needs no network.
task: beats
dataset: synthetic-ecg
models:
  default: {kind: hybrid}
  textbook: {kind: mixture, restarts: 2}
