# The MIT-BIH Arrhythmia Database: train on de Chazal's DS1, and test on DS2.
task: beats
dataset: mitdb
models:
  default: {kind: hybrid}
  discrete: {kind: discrete}
  mixture: {kind: mixture}
