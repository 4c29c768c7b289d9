"""What the tasks share whose features are a table, with a row for each epoch."""

from abc import abstractmethod
from dataclasses import replace

from physiohmm.io.samples import Sample
from physiohmm.signals.quality import ChannelQuality
from physiohmm.signals.recording import Recording
from physiohmm.signals.table import FeatureTable
from physiohmm.tasks.base import Task


class TabularTask(Task[FeatureTable]):
    """A row of the sheet gives a signal, beat times, the user's own features, or several."""

    has_feature_tables = True

    def needs_channels(self, sample: Sample) -> bool:
        return not (sample.beats or sample.features)

    def read(self, sample: Sample, notes: list[str]) -> Recording:
        from physiohmm.io.features import read_features

        if not sample.features:
            return super().read(sample, notes)
        table, left_out = read_features(sample.features, self.settings.epoch)
        notes += left_out
        if not (sample.signal or sample.beats):
            return Recording(len(table.onsets) * self.settings.epoch, features=table)
        recording = replace(super().read(sample, notes), features=table)
        if sample.signal:
            return recording
        end = table.onsets[-1] + self.settings.epoch  # Beat times do not say when a recording ends.
        return replace(recording, duration=max(recording.duration, end))

    def extract_features(self, recording: Recording) -> tuple[FeatureTable, list[ChannelQuality]]:
        from physiohmm.io.features import joined_features, table_quality

        given = recording.features
        if given and not recording.channels and recording.beats is None:
            return given, table_quality(given)
        table, qualities = self.measure_features(recording)
        if given:
            table = joined_features(table, given, self.settings.epoch)
            return table, qualities + table_quality(given)
        return table, qualities

    @abstractmethod
    def measure_features(self, recording: Recording) -> tuple[FeatureTable, list[ChannelQuality]]:
        """As `extract_features`, of the channels and beat times alone."""
