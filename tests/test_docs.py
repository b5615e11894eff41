import re
from pathlib import Path

import pytest

from docs import parameters

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_parameter_tables_are_current():
    assert parameters.TARGET.read_text("utf-8") == parameters.text(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\(([^)#:]+)[)#]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_of_a_new_model_runs():
    names = {}
    for code in re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/adding-a-model.md").read_text("utf-8")
    ):
        exec(code, names)
    assert names["Decay"](rate=5).run().summary["rate"] == pytest.approx(5, rel=0.15)
