# A Slurm cluster with a shared file system. Copy this file to add your account and partition.
executor: slurm
jobs: 200
cores: 8 # The most that one group of small jobs may ask for.
local-cores: 2
scheduler: greedy
keep-going: true
retries: 2 # Each attempt asks for more memory and time.
latency-wait: 60
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition

# A chain of short jobs runs as one, since waiting in the queue would take longer than the work.
groups:
  load: inputs
  features: inputs
  annotate: inputs
