# Kemp's experiment: can nights from a six-stage chain be told from real ones?
task: hypnograms
dataset: sleep-edf
stages: rk
