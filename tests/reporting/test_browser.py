import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-logging=stderr",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# It comes before the page's policy, which would forbid it.
PROBE = """<head><script>addEventListener("load", () => {
  const drawn = [...document.images].filter(image => image.naturalWidth > 0);
  document.title = `${drawn.length} drawn`;
})</script>"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


def opened(html, folder):
    """The number of images drawn, and the console's messages.

    The page's content security policy turns any request into such a message, and blocks it.
    """
    page = folder / "page.html"
    page.write_text(html.replace("<head>", PROBE, 1), encoding="utf-8")
    command = [
        CHROMIUM,
        *FLAGS,
        f"--user-data-dir={folder / 'profile'}",
        "--dump-dom",
        page.as_uri(),
    ]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return int(re.search(r"<title>(\d+) drawn", run.stdout)[1]), re.findall(
        ".*CONSOLE.*", run.stderr
    )


def test_the_page_has_no_error_no_request_and_no_broken_image(sleep_report, tmp_path):
    html = (sleep_report / "report.html").read_text("utf-8")
    figures = len(list(sleep_report.glob("figures/*")))
    assert opened(html, tmp_path) == (figures, [])

    drawn, messages = opened(html.replace('src="data:', 'src="beside.svg" x="', 1), tmp_path)
    assert drawn == figures - 1
    assert "beside.svg" in messages[0]
