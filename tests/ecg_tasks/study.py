"""Running a task the way the pipeline does, with everything stored between the steps."""

from cohorts import stored
from physiohmm.models.prediction import Outcome


def outcome_of(model, example, decoder="viterbi"):
    prediction = stored(model.predict(example.features, decoder))
    return Outcome(example.recording, example.subject, prediction, example.reference)
