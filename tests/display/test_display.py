import json

import numpy as np
import pandas as pd
import pytest

import regx
from regx._display import progress
from tests.oracle import D8_X, D8_Y

HOSTILE = ["<script>", "[red]", "\x1b[2J", "$x^$", "=1+1", "f", "g", "h"]


def test_users_text_stays_text():
    fit = regx.fit("y ~ .", pd.DataFrame({"y": D8_Y, "<b>\x1b[0m": D8_X}, index=HOSTILE))
    for result in (fit, regx.influence(fit)):
        assert "\x1b" not in str(result)
        assert "<script>" not in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    assert "[red]" in str(regx.influence(fit))
    assert "&lt;script&gt;" in regx.influence(fit)._repr_html_()
    assert list(regx.influence(fit).to_frame().index) == HOSTILE


def test_every_result_renders_on_every_backend(xp64):
    def rendered(fit):
        results = [
            fit,
            regx.influence(fit),
            regx.unusual(fit),
            fit.predict_interval([[3, 6], [3, 7]]),
        ]
        results.append(regx.validate(fit, regx.KFold(4)))
        assert all(
            len(result.to_frame()) and json.dumps(result.to_dict(), allow_nan=False)
            for result in results
        )
        return [str(result) for result in results]

    X = np.c_[D8_X, 2 * D8_X]
    assert rendered(regx.fit(xp64.array(X), xp64.array(D8_Y))) == rendered(regx.fit(X, D8_Y))


@pytest.mark.parametrize("show", [True, False, None])
def test_the_bar_goes_to_stderr_when_it_is_wanted(capsys, show):
    regx.validate(regx.fit(D8_X, D8_Y), regx.Bootstrap(40), batch=10, progress=show)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("100%" in err) == (show is True)


def test_a_terminal_gets_the_bar_once_the_call_is_long(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    for patience, shown in ((1e6, False), (0, True)):
        monkeypatch.setattr(progress, "_PATIENCE", patience)
        regx.validate(regx.fit(D8_X, D8_Y), regx.Bootstrap(40), batch=10)
        assert ("Resampling" in capsys.readouterr().err) == shown


def test_a_compiled_loop_reports_each_batch(jax, monkeypatch):
    seen = []
    monkeypatch.setattr(progress._Bar, "advance", lambda _, done: seen.append(done))
    fit = regx.fit(D8_X, D8_Y, backend="jax")
    regx.validate(fit, regx.KFold(2, repeats=3), batch=2, progress=True)
    assert set(seen) == {1, 2, 3}
