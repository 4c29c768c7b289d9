# Atrial fibrillation in simulated beat times. Needs no network.
task: events
dataset: synthetic-rhythm
models:
  builtin: {kind: pretrained}
  mixture: {kind: mixture, restarts: 2}
