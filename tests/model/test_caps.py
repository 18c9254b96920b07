from datetime import datetime

import pytest

from aiox_delegate.model import caps
from aiox_delegate.model.config import Executors
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.job import Options
from aiox_delegate.system.read_yaml import load_yaml

EVENING = datetime(2027, 1, 1, 22, 0).timestamp()


def capped(**options):
    return caps.at_launch(Executors(), Options(**options), EVENING)


@pytest.mark.parametrize(("written", "dollars"), [(20, 20), ("$7.50", 7.5), (" 1,200 USD", 1200), (".5", 0.5)])
def test_an_amount_as_people_write_it(written, dollars):
    assert capped(max_cost=written).cost_usd == dollars


@pytest.mark.parametrize(("written", "count"), [(200, 200), ("500k", 500_000), ("1.1M", 1_100_000), ("2_000_000", 2e6)])
def test_a_number_of_tokens(written, count):
    assert capped(max_tokens=written).tokens == count


@pytest.mark.parametrize("option", ["max_cost", "max_tokens", "deadline"])
@pytest.mark.parametrize("written", ["0", "-5", "nan", float("inf"), "", "lots", "7,50", "25:00"])
def test_a_bad_cap_is_refused(option, written):
    with pytest.raises(InputError, match=option.replace("_", "-")):
        capped(**{option: written})


@pytest.mark.parametrize(("written", "hours"), [("8h", 8), ("7:30", 9.5), ("23:00", 1), ("7am", 9), ("22:00", 24)])
def test_a_deadline_in_the_settings_is_a_duration_or_a_time_of_day(written, hours):
    settings = Executors(**load_yaml(f"deadline: {written}", "settings"))
    assert caps.at_launch(settings, Options(), EVENING).ends_at == EVENING + hours * 3600


def test_an_option_replaces_only_its_own_setting():
    limits = caps.at_launch(Executors(max_cost=5, max_tokens=100), Options(max_cost="9"), EVENING)
    assert limits.reached(Usage(60, 39, 8.99)) is None
    assert "--max-tokens" in limits.reached(Usage(60, 40)) and "--max-cost" in limits.reached(Usage(cost_usd=9))


def test_a_time_of_day_without_its_colon_is_not_taken_for_seconds():
    with pytest.raises(InputError, match="may be seconds or a time of day"):
        caps.renewed(caps.Caps(), Options(deadline="0730"), 0)
