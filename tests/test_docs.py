import html
import json
import re

import matplotlib
import pytest

from tests.helpers import ROOT, run_python

CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(CODE.findall(text)), {})
    links = re.findall(r"\]\((?!http|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_site_shows_the_code_of_every_example(tmp_path):
    # The project's own settings, but without the slow API reference.
    config = tmp_path / "mkdocs.yml"
    inherited = {"INHERIT": str(ROOT / "mkdocs.yml"), "docs_dir": str(ROOT / "docs")}
    config.write_text(json.dumps(inherited | {"plugins": []}))
    run_python("-m", "mkdocs", "build", "--config-file", config)
    page = (tmp_path / "site" / "examples" / "index.html").read_text(encoding="utf-8")
    blocks = re.findall(r"<pre.*?</pre>", page, re.DOTALL)
    shown = [html.unescape(re.sub(r"<[^>]+>", "", block)).strip() for block in blocks]
    scripts = [ROOT / "example.py", *sorted(ROOT.glob("examples/*.py"))]
    assert shown == [script.read_text(encoding="utf-8").strip() for script in scripts]
