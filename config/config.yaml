# The demo: simulated nights, written as EDF files, through the same rules as your own.
task: sleep
dataset: synthetic-sleep
results: results/demo
folds: 3
models:
  discrete: {kind: discrete}
  hybrid: {kind: hybrid, members: 2}
