import re
import runpy

import matplotlib
import pytest

from tests.helpers import ROOT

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


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run_and_report(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [script.name])
    runpy.run_path(script, run_name="__main__")
    assert capsys.readouterr().out
