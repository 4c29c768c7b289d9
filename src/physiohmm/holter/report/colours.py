"""One colour for each thing, throughout the report."""

from physiohmm.reporting import style

CLASS_COLOURS = {"N": "#555555", "S": style.BLUE, "V": style.RED, "F": style.PINK, "Q": style.GREEN}
EVENT_COLOURS = {"AF": style.ORANGE, "apnea": style.PALETTE[4]}
UNUSABLE = style.PALE
