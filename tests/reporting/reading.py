"""Reading a report back."""

import csv
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed((folder / "report.html").read_text("utf-8"))
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self._pieces.append(data)


def table(folder, name):
    with (folder / "tables" / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
