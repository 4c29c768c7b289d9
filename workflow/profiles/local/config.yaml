# One machine. `physiohmm run` starts from these settings, and any other profile overrides them.
cores: all
scheduler: greedy
keep-going: true
quiet: [rules, host, reason]
