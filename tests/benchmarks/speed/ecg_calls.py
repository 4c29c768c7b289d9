"""Time the library's work on ECGs in a process of its own, so that any checkout can be timed.

    python ecg_calls.py CALL RATE FILE ...

Each file is a NumPy array of samples. The last line printed has the processor seconds for each.
"""

import json
import sys
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from timing import time_call

import physiohmm
from physiohmm.signals.ecg import standard_ecg
from physiohmm.signals.heartbeats import beats_in
from physiohmm.signals.recording import Channel, Recording
from physiohmm.tasks.beats.features import extract_beats
from physiohmm.tasks.beats.task import BeatsTask
from physiohmm.tasks.trained import TrainedModel
from physiohmm.tasks.waves.features import Leads
from physiohmm.tasks.waves.task import WavesTask


def predictor_of(task):
    model = TrainedModel.load(task.builtin_file)
    return partial(model.predictor.predict, decoder=model.settings.decoder)


def waves(lead):
    ecg = standard_ecg(lead)
    return partial(predictor_of(WavesTask()), Leads((ecg,), beats_in(ecg)))


def classes(lead):
    ecg, predict = standard_ecg(lead), predictor_of(BeatsTask())
    beats = beats_in(ecg)
    return lambda: predict(extract_beats(ecg, beats))


def analysis(lead):
    recording = Recording(len(lead.samples) / lead.rate, ecg=(lead,))
    return lambda: physiohmm.analyze_ecg(recording).summary


if __name__ == "__main__":
    name, rate, *files = sys.argv[1:]
    prepare = {"waves": waves, "classes": classes, "analysis": analysis}[name]
    leads = [Channel("ECG", np.load(file), float(rate)) for file in files]
    prepare(leads[0])()  # The first call imports libraries.
    with threadpool_limits(1):
        print(json.dumps([time_call(prepare(lead))[1] for lead in leads]))
