# The Lobachevsky University Database, lead ii: train on odd records, and test on even ones.
task: waves
dataset: ludb
