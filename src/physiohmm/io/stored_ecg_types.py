"""The stored types of the tasks `beats`, `waves` and `segments`."""

BY_MODULE = {
    "models.banks": "BankData ClassBank",
    "models.trees": "Trees",
    "tasks.beats.features": "Beats",
    "tasks.beats.hybrid": "BeatHybrid BeatRows",
    "tasks.beats.textbook": "BeatBank",
    "tasks.segments.features": "Framing Trace",
    "tasks.segments.model": "SegmentBank SegmentData",
    "tasks.waves.excerpts": "Excerpt",
    "tasks.waves.features": "Leads",
    "tasks.waves.generative": "WaveCycle WaveSequences",
    "tasks.waves.hybrid": "WaveExcerpts WaveHybrid",
    "tasks.waves.reference": "WaveMarks",
}
