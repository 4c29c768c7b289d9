"""The beat classes of ANSI/AAMI EC57."""

LABELS = ("N", "S", "V", "F", "Q")
# The WFDB symbols that each class stands for.
SYMBOLS = dict(zip(LABELS, ("NLRBej", "AaJSn", "VEr", "F", "/fQ?"), strict=True))
