"""The classifiers that a hybrid model can put in front of its chain."""
