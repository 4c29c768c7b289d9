"""Train the built-in model of ECG waves on LUDB.

python -m physiohmm.pipeline.recipes.waves <folder of ludb> [model.npz]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from physiohmm.errors import InputError
from physiohmm.io.samples import Sample
from physiohmm.models.settings import Hybrid
from physiohmm.pipeline.recipes.common import KnownExample, read_examples, train_builtin
from physiohmm.tasks.waves.task import WavesTask

LEADS = ("i", "ii", "v2", "v5")
SETTINGS = Hybrid(members=2, hidden=48, passes=45)


def read_leads(folder: Path, leads: Sequence[str] = LEADS) -> list[KnownExample]:
    """An example for each record and lead, with that lead's own marks. The record is its subject.

    A lead that cannot be read, such as one that is too noisy, is left out with a message.
    """
    headers = sorted(folder.resolve().glob("*.hea"))
    if not headers:
        raise InputError(f"{folder}: holds no WFDB records")
    examples = []
    for header in headers:
        for lead in leads:
            name, marks = f"{header.stem}-{lead}", header.with_suffix(f".{lead}")
            sample = Sample(name, header.stem, header, annotation=marks, channels={"ecg": (lead,)})
            try:
                examples += read_examples(WavesTask(), [sample])
            except InputError as error:
                print(f"left out {name}: {error}", file=sys.stderr)
    return examples


if __name__ == "__main__":
    task = WavesTask()
    model = train_builtin(task, SETTINGS, read_leads(Path(sys.argv[1])))
    model.save([*sys.argv, str(task.builtin_file)][2])
