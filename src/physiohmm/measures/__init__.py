"""What hypnograms and heartbeats say of a recording, and how groups of recordings differ."""
