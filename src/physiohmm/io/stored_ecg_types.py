"""The stored types of the ECG tasks."""

BY_MODULE: dict[str, str] = {}
