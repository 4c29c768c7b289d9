# `physiohmm run` starts from these settings, and any other profile overrides them.
# There is no `cores` here, which would override a user's `jobs`. Without either, all are used.
scheduler: greedy
keep-going: true
quiet: [rules, host, reason]
