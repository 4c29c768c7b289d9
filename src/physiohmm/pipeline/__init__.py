"""Studies: their settings, their plan of jobs, and the steps that the rules call."""
