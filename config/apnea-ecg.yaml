# The Apnea-ECG Database, from its beat times: a label for each minute, on the challenge's split.
task: events
dataset: apnea-ecg
