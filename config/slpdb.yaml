# The MIT-BIH Polysomnographic Database, leaving out one subject at a time.
task: sleep
dataset: slpdb
folds: 16
