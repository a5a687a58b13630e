"""What 0.1.0 wrote into a RUN folder."""

from ruamel.yaml import YAML

from support import ROOT
from trundle.settings import load_settings
from trundle.sim.scenario import load_scenario

RUN = ROOT / "test/released"


def test_its_settings_and_scenario_open_whole():
    settings = load_settings(RUN / "config.yaml").model_dump(mode="json")
    for section, keys in YAML(typ="safe").load(RUN / "config.yaml").items():
        assert keys.items() <= settings[section].items()
    scenario = load_scenario(str(RUN / "scenario.yaml")).model_dump(mode="json")
    stored = YAML(typ="safe").load(RUN / "scenario.yaml")
    assert stored.pop("district").items() <= scenario["district"].items()
    assert stored.items() <= scenario.items()
