"""All the features of a recording."""

from dataclasses import replace

import numpy as np

from physiohmm.arrays import Floats
from physiohmm.errors import InputError, PluginError
from physiohmm.signals.ecg import ecg_quality, standard_ecg, unusable_spans
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.quality import ChannelQuality, amplitude_fault
from physiohmm.signals.recording import Channel, Recording
from physiohmm.signals.screening import Screened, screen
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.columns import Columns, feature_table
from physiohmm.tasks.sleep.features.sets import BEATS, FEATURE_SETS, FeatureSet

_SCREENED = ("eeg", "eog", "emg")


def extract_features(recording: Recording, epoch: float) -> FeatureTable:
    """One row for every whole epoch of that many seconds, with NaN where a channel is unusable.

    Columns are named by role and position, as in `eeg2_log_delta`, because leads differ between
    subjects. The names depend only on how many channels each role has. The `heart_` columns come
    from the given beats or, without them, from the first ECG channel.
    """
    return features_and_quality(recording, epoch)[0]


def features_and_quality(
    recording: Recording, epoch: float
) -> tuple[FeatureTable, list[ChannelQuality]]:
    """As `extract_features`, and the share of the epochs in which each channel gave features."""
    onsets = epoch_onsets(recording.duration, epoch)
    sources: dict[str, Columns] = {}
    qualities, eeg_steps = [], dict[int, float]()
    for role, channels in recording.channels.items():
        for index in range(len(channels) if _sets_of(role) else 0):
            screened = Screened(channels[index], (), {})
            if role in _SCREENED:
                screened = screen(screened.channel, role, eeg_steps)
            eeg_steps = eeg_steps or dict(screened.gain_steps)
            sources[f"{role}{index + 1}"] = columns = _columns(
                role, screened.channel, onsets, epoch
            )
            name, fault = screened.channel.name, amplitude_fault(screened.channel, role)
            qualities.append(ChannelQuality(name, _share(columns), screened.notes, fault))
            del screened  # Channels may be read on demand, and one of several days is large.
    beats = recording.beats
    unusable: Floats = np.empty((0, 2))
    if beats is not None:
        sources["heart"] = _columns(BEATS, beats, onsets, epoch)
        qualities.append(ChannelQuality("beat times", _share(sources["heart"])))
    elif recording.ecg:
        ecg = standard_ecg(lead := recording.ecg[0])
        readable = ecg_quality(lead, ecg).usable_share
        beats, unusable = beats_in(ecg), unusable_spans(ecg)
        sources["heart"] = _columns(BEATS, beats, onsets, epoch)
        share = _share(sources["heart"])
        notes = ("too few normal RR intervals",) if share < readable - 0.1 else ()
        qualities.append(ChannelQuality(lead.name, share, notes))
    if not sources:
        raise InputError("Sleep features need an EEG, EOG, EMG or ECG channel, or beat times.")
    uncalibrated = tuple(quality.name for quality in qualities if quality.amplitude_fault)
    table = feature_table(onsets, sources, uncalibrated)
    return replace(table, beats=beats, unusable_ecg=unusable), qualities


def _sets_of(role: str) -> list[FeatureSet]:
    return [features for features in FEATURE_SETS.entries.values() if role in features.roles]


def _columns(role: str, source: Channel | Floats, onsets: Floats, epoch: float) -> Columns:
    columns: Columns = {}
    for features in _sets_of(role):
        added = features.extract(source, onsets, epoch)
        if both := sorted(columns.keys() & added.keys()):
            raise PluginError(f"the feature {both[0]!r} exists already; choose another name")
        columns |= added
    return columns


def _share(columns: Columns) -> float:
    measured = np.isfinite(list(columns.values())).any(axis=0)
    return float(measured.mean()) if measured.size else 0.0
