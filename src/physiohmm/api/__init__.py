"""What `import physiohmm` offers, over the code that the workflow runs."""
