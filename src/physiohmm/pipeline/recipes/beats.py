"""Train the built-in model of beats on the MIT-BIH Arrhythmia Database.

python -m physiohmm.pipeline.recipes.beats <folder of mitdb> [model.npz]
"""

import sys
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.physionet import import_wfdb
from physiohmm.io.samples import Sample
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.recipes.common import read_examples, train_builtin
from physiohmm.tasks.beats.task import BeatsTask

SETTINGS = Hybrid(members=2)
_SAME_PERSON = {"202": "201"}


def lead_samples(folder: Path) -> list[Sample]:
    """A row for each lead of each record, named as `100-MLII`, with the reference's beats.

    The second leads are there because the model will meet other leads than MLII.
    """
    headers = sorted(folder.resolve().glob("*.hea"))
    if not headers:
        raise InputError(f"{folder}: holds no WFDB records")
    return [
        Sample(
            f"{header.stem}-{lead}",
            _SAME_PERSON.get(header.stem, header.stem),
            signal=header,
            beats=header.with_suffix(".atr"),
            annotation=header.with_suffix(".atr"),
            channels={"ecg": (lead,)},
        )
        for header in headers
        for lead in import_wfdb().rdheader(str(header.with_suffix(""))).sig_name
    ]


if __name__ == "__main__":
    task = BeatsTask()
    model = train_builtin(task, SETTINGS, read_examples(task, lead_samples(Path(sys.argv[1]))))
    model.save([*sys.argv, str(task.builtin_file)][2])
