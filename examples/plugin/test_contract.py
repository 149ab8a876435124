from smac_racing import registry
from smac_racing.testing import check_configurator, check_protocol


def test_configurator():
    check_configurator(registry.configurator("hill-climb"))


def test_protocol():
    check_protocol(registry.validation("te-halving"))
