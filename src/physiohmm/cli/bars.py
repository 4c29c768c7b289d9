"""The progress bar of every command."""

import threading

from tqdm import tqdm

__all__ = ["tqdm"]

# Its usual lock would start a helper process, which can outlive the command.
tqdm.set_lock(threading.RLock())
