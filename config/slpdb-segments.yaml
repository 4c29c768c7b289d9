# One HMM for each sleep stage on raw 30 s EEG epochs, leaving out one subject at a time.
task: segments
dataset: slpdb
folds: 16
