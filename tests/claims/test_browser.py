import html
import json
import os
import re
import shutil
import subprocess

import pytest

from sosdecomp import claims

SHOWN = [
    "caps-redundant",
    "correlation-lemma",
    "signal-error",
    "rounding-lemma",
    "planted-success-rate",
    "junk-identity",
    "degree-one",
]
PROBE = """<script>addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const top = (node) => node.getBoundingClientRect().top;
  document.title = JSON.stringify({
    sections: all("section").map((section) => section.id),
    figures: all("img").filter((image) => image.naturalWidth > 0).length,
    fractionsStack: all("mfrac").map((f) => top(f.children[0]) < top(f.children[1])),
    deadLinks: all("a").filter((a) => !document.getElementById(a.hash.slice(1))).length,
    requests: performance.getEntriesByType("resource").length,
    overflows: all("html, .scroll").some((box) => box.scrollWidth > box.clientWidth),
  });
});</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_the_page_opens_offline_in_chromium(tmp_path):
    results = claims.check_all(SHOWN)
    page = claims.write_report(results, tmp_path)
    probed = tmp_path / "probed.html"
    probed.write_text(page.read_text("utf-8") + PROBE, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1100,900 dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown)[1]))
    assert seen["sections"] == SHOWN
    assert seen["figures"] == sum(result.figure is not None for result in results) >= 4
    assert set(seen["fractionsStack"]) == {True}
    assert (seen["deadLinks"], seen["requests"], seen["overflows"]) == (0, 0, False)
