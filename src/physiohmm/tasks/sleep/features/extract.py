"""All the features of a recording."""

from itertools import chain

from physiohmm.errors import InputError
from physiohmm.signals.epochs import epoch_onsets
from physiohmm.signals.heartbeats import detect_beats
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.sleep.features.columns import feature_table
from physiohmm.tasks.sleep.features.eeg import eeg_columns
from physiohmm.tasks.sleep.features.emg import emg_columns
from physiohmm.tasks.sleep.features.eog import eog_columns
from physiohmm.tasks.sleep.features.heart import heart_columns


def extract_features(recording: Recording, epoch: float) -> FeatureTable:
    """One row for every whole epoch of that many seconds.

    Columns are named by role and position, as in `eeg2_log_delta`, because leads differ between
    subjects. The names depend only on how many channels each role has. The `heart_` columns come
    from the given beats or, without them, from the first ECG channel.
    """
    onsets = epoch_onsets(recording.duration, epoch)
    roles = (
        ("eeg", recording.eeg, eeg_columns),
        ("eog", recording.eog, eog_columns),
        ("emg", recording.emg, emg_columns),
    )
    sources = {
        f"{role}{position}": measure(channel, onsets, epoch)
        for role, channels, measure in roles
        for position, channel in enumerate(channels, start=1)
    }
    if recording.beats is not None:
        sources["heart"] = heart_columns(recording.beats, onsets, epoch)
    elif recording.ecg:
        sources["heart"] = heart_columns(detect_beats(recording.ecg[0]), onsets, epoch)
    if not sources:
        raise InputError("Sleep features need an EEG, EOG, EMG or ECG channel, or beat times.")
    channels = chain(recording.eeg, recording.eog, recording.emg)
    return feature_table(onsets, sources, tuple(c.name for c in channels if not c.calibrated))
