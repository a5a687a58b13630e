import re

import pytest

from support import ROOT, example
from trundle.robot import reasons
from trundle.sim.scenario import Scenario, load_scenario, shipped_scenarios

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "src").rglob("models/*.md"))]


def test_the_navigator_example_runs():
    names = {}
    exec(example("python.md", "python", 1), names)
    assert len(names["cells"]) == 5
    assert names["command"].speed > 0


def test_the_runner_example_runs():
    names = {}
    exec(example("models.md", "python"), names)
    assert names["kept"]["mask"].shape == (1, 160, 256)


def test_the_scenario_example_loads_and_every_key_and_scenario_is_documented(tmp_path):
    (tmp_path / "scenario.yaml").write_text(example("simulator.md", "yaml"))
    assert load_scenario(str(tmp_path / "scenario.yaml")).people == 30
    page = (ROOT / "docs/simulator.md").read_text()
    assert [name for name in (*Scenario.model_fields, *shipped_scenarios()) if f"`{name}`" not in page] == [
        "description"
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_reason_is_in_the_manual():
    page = (ROOT / "docs/speed.md").read_text()
    assert [
        text for name, text in vars(reasons).items() if name.isupper() and f"`{text.format('NAME')}`" not in page
    ] == []
