"""Tables of named things: model kinds, feature sets, tasks and stored types.

Built-in entries and a plug-in's register in the same way. Looking up a name imports physiohmm's own
modules at most, so a name in a user's file never causes other code to run.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

from physiohmm.errors import InputError

_TASKS_FOLDER = Path(__file__).with_name("tasks")


class Registry[Value]:
    """Values by name, in the order of registration.

    Parameters
    ----------
    noun : str
        What the values are, for messages.
    """

    instances: list[Registry[object]] = []  # noqa: RUF012

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.entries: dict[str, Value] = {}
        self.plugins: dict[str, Path] = {}
        """The file of each entry that a plug-in added."""
        self._built_in: set[str] = set()
        Registry.instances.append(self)  # type: ignore[arg-type]

    def add(self, name: str, value: Value, module: str) -> None:
        """Register a value that `module` defines. A user's entry may be replaced, and ours not."""
        if module.partition(".")[0] == "physiohmm":
            self._built_in.add(name)
        elif self.get(name) is not None and name in self._built_in:
            raise InputError(f"there is a built-in {self.noun} named {name!r}; choose another name")
        self.entries[name] = value

    def get(self, name: str) -> Value | None:
        """The value, or None. Built-in tasks are imported only until the name is found."""
        for task in sorted(built_in_tasks(), key=lambda task: task != name):
            if name not in self.entries:
                import_module(f"physiohmm.tasks.{task}.task")
        return self.entries.get(name)

    def __getitem__(self, name: str) -> Value:
        if (value := self.get(name)) is None:
            raise InputError(
                f"the {self.noun} {name[:60]!r} is not registered; if it is a plug-in's, name that "
                "file under `plugins`, or pass it to physiohmm.load_plugins"
            )
        return value

    def added_by_users(self) -> list[str]:
        """The names that are not built in."""
        return [name for name in self.entries if name not in self._built_in]

    def names(self) -> list[str]:
        """Every name, built-in ones included, in alphabetical order."""
        self.get("")
        return sorted(self.entries)


@cache
def built_in_tasks() -> list[str]:
    """The folders of `physiohmm.tasks` that hold a `task.py`."""
    return sorted(path.parent.name for path in _TASKS_FOLDER.glob("*/task.py"))
