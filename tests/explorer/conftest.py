import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

# Each of these would be markup, a formula or a template, were it not kept as text.
MARKUP, FORMULA = "</script><img src=x onerror=alert(1)>", '=1+2,"{{ 3 }}"'


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1300, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="session")
def table():
    rng, kind = np.random.default_rng(0), np.arange(900) % 3
    columns = {
        "price": rng.normal(np.array([2e5, 5e5, 9e5])[kind], 3e4),
        FORMULA: np.where(rng.random(900) < 0.1, np.nan, rng.normal(4 * (kind == 1), 1)),
        "place": np.array([MARKUP, "farm", "town"])[kind],
        "built": pd.Timestamp("2000-01-01")
        + pd.to_timedelta(rng.integers(0, 900, 900) + 2000 * kind, "D"),
        "owner": [f"owner {number}" for number in range(900)],
    }
    return pd.DataFrame(columns, index=np.arange(900) + 5000)
