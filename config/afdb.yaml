# The MIT-BIH Atrial Fibrillation Database, from its beat times, in folds by subject.
task: events
dataset: afdb
folds: 5
