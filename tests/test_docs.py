"""The manual's examples run, its links lead somewhere, and its settings are current."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from manual import ROOT, blocks, write_files
from physiohmm.datasets.synthetic_sleep import write_night
from physiohmm.pipeline.manual import settings_page
from physiohmm.pipeline.study_file import checked
from physiohmm.registry import built_in_tasks

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.stem
    )


@pages_with("python")
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(block for block in blocks(page, "python") if not block.startswith("# "))
    if not code:  # Whole files, which tests/pipeline/test_extensions.py runs.
        assert all(path.read_text().count("\n") < 40 for path in write_files(page, tmp_path))
        return
    if "night.edf" in code:
        write_night(Path("night.edf"), Path("stages.edf"), seed=0, subject=1, night=1, hours=1)
    assert "assert" in code
    exec(compile(code, page, "exec"), {})


@pages_with("yaml")
def test_study_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(page, tmp_path)
    for block in blocks(page, "yaml"):
        assert checked(yaml.safe_load(block), page).task


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text("utf-8") == settings_page()


def test_the_import_linter_knows_every_task():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (modules,) = (c["modules"] for c in contracts["contracts"] if c["type"] == "independence")
    assert modules == [f"physiohmm.tasks.{task}" for task in built_in_tasks()]
