import numpy as np
import pytest

import regx
from tests import oracle

HOSPITAL = regx.fit("y ~ . - id", regx.example())


@pytest.mark.parametrize(
    ("rules", "outlier", "leverage"),
    [("textbook", 2, 12 / 17), ("minitab", 2, 0.99), ("qsar", 3, 18 / 17)],
)
def test_rules_set_the_cut_offs(rules, outlier, leverage):
    flags, rows = regx.unusual(HOSPITAL, rules), regx.influence(HOSPITAL)
    assert flags.outlier_cutoff == outlier
    assert flags.leverage_cutoff == pytest.approx(leverage)
    assert flags.dffits_cutoff == 1
    assert np.array_equal(flags.outlier, abs(rows.standardized) > outlier)
    assert np.array_equal(flags.high_leverage, rows.leverage > leverage)


def test_each_cut_off_can_be_overridden():
    flags = regx.unusual(HOSPITAL, outlier=2.5, leverage=0.85, cook=2)
    assert flags.to_frame()["why"].to_dict() == {
        17: "leverage, likely influential",
        15: "likely influential",
        14: "outlier",
    }
    with pytest.raises(ValueError, match="cook is -1"):
        regx.unusual(HOSPITAL, cook=-1)
    with pytest.raises(ValueError, match="Did you mean 'minitab'"):
        regx.unusual(HOSPITAL, "Minitab")


def test_a_large_clean_table_says_how_many_were_expected_and_stays_short():
    flags = regx.unusual(regx.fit(*oracle.problem(10_000, 3)[:2]))
    assert "about 455.0 are expected" in str(flags).replace("\n ", "")
    assert len(str(flags).splitlines()) < 35
    assert flags.to_frame()["Cook"].is_monotonic_decreasing
    assert flags.dffits_cutoff == pytest.approx(0.04)
