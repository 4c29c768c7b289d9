"""The five beat classes of ANSI/AAMI EC57, with symbols assigned as by de Chazal et al. (2004).

That puts the escape beats `e` and `j` in N, whereas WFDB's `bxb` counts them as S.
"""

LABELS = ("N", "S", "V", "F", "Q")
# The WFDB symbols that each class stands for.
SYMBOLS = dict(zip(LABELS, ("NLRBej", "AaJSn", "VEr", "F", "/fQ?"), strict=True))
N, S, V, F, Q = range(len(LABELS))
