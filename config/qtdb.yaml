# The QT Database, whose records are marked only in part.
task: waves
dataset: qtdb
