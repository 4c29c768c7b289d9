"""How figures look. The colours are Okabe and Ito's, which stay apart under colour blindness."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
BLUE, ORANGE, GREEN, PINK, RED = *PALETTE[:4], PALETTE[5]
INK, GREY, PALE = "#222222", "#8a8a8a", "#d9d9d9"
WIDTH = 9.0  # inches

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "savefig.dpi": 130,
    "text.parse_math": False,  # A user's `$x$` is a name.
    "svg.fonttype": "none",
    "svg.hashsalt": "physiohmm",  # Without one, the ids in an SVG are random.
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save figures inside this, whatever the user's matplotlibrc says."""
    defaults = {name: value for name, value in mpl.rcParamsDefault.items() if name != "backend"}
    with mpl.rc_context(defaults | _SETTINGS), warnings.catch_warnings():
        # An SVG keeps text as text, so the reader's fonts draw what Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def panels(count: int, across: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows that are `height` inches high, and hold `across` at full width."""
    columns, rows = min(count, across), -(-count // across)
    size = WIDTH * max(columns / across, 0.45), height * rows
    figure = Figure(size, layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def short(text: str, most: int = 22) -> str:
    """A user's name for something, cut in the middle so that it leaves room for the plot."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def legend(figure: Figure, names: Sequence[str], handles: Sequence[Any]) -> None:
    """Above the panels. A colour stands for a patch of it."""
    drawn = [Patch(color=value) if isinstance(value, str) else value for value in handles]
    # Older Matplotlibs leave out a name that begins with an underscore.
    texts = [f" {short(name, 30)}" for name in names]
    fitting = max(1, int(12 * figure.get_figwidth()) // (8 + max(map(len, texts))))
    figure.legend(drawn, texts, loc="outside upper center", ncols=fitting, handletextpad=0.3)
