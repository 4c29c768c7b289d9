"""The examples in the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_files(page, folder):
    """Write each example that starts with a file's name, as in `# my_lab.py`."""
    paths = []
    for block in blocks(page, "python") + blocks(page, "snakemake"):
        if named := re.match(r"# (\S+)\n", block):
            paths.append(folder / named[1])
            paths[-1].write_text(block)
    return paths
