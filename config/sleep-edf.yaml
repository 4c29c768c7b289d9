# The 153 cassette nights of Sleep-EDF Expanded, downloaded on first use (about 7 GB).
task: sleep
dataset: sleep-edf
models:
  default: {kind: hybrid}
  discrete: {kind: discrete}
