"""A pickle names only public names, says its format, and opens in every later version."""

import copy
import json
import pickle
import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import regx
from regx._model.result import Result
from regx._pickling import FORMAT, format
from regx._pickling.tags import tag_of
from tests.storage import cases, checks

EVERY = [*cases.CASES, *cases.SINCE_THE_RELEASE]
PUBLIC = {"regx.restore", "regx.sklearn.Regressor", "regx.sklearn.SubsetSelector"}


@dataclass(frozen=True)
class FirstColumns:
    """A user's learner, with a path: the slopes of the first k columns, each taken alone."""

    def fit(self, sets, given):
        vectors = sets.root().vectors
        alone = np.vecdot(vectors[:, :-1], vectors[:, -1:])
        coef = alone[:, None, :] * np.tri(alone.shape[1])
        return regx.Fitted(
            path=regx.ModelPath("columns", range(1, len(coef[0]) + 1), sets.linear(coef))
        )


class Wrapped(NamedTuple):
    linear: regx.Linear


@dataclass(frozen=True, eq=False)
class OwnFolds(regx.KFold):
    remark: str = ""


def made(name):
    if "jax" in name:
        pytest.importorskip("jax")
    return cases.made(name)


def assert_only_public(stored):
    assert not [text for text in checks.texts_in(stored) if "regx._" in text]
    assert {name for name in checks.names_in(stored) if name.startswith("regx")} <= PUBLIC


@pytest.mark.parametrize("name", EVERY)
def test_a_pickle_names_only_public_names(name):
    stored = pickle.dumps(result := made(name))
    assert_only_public(stored)
    assert b"formulaic." not in stored
    assert type(loaded := pickle.loads(stored)) is type(result)
    if "Private" not in str(expected := cases.seen(result)):  # Or else its rows lose their names.
        assert not list(checks.differences(cases.seen(loaded), expected, checks.tolerance_of(name)))


@pytest.mark.parametrize("name", EVERY)
def test_format_1_opens_whole(name):
    checks.assert_as_stored(checks.opened("format_1", name), "format_1", name)


def test_the_fields_are_those_of_this_format():
    """If this fails, raise FORMAT, upgrade the older fields in `restore`, and run make.py."""
    stored = json.loads((checks.HERE / f"format_{FORMAT}/fields.json").read_text())
    assert cases.fields_by_tag() == stored


def test_every_public_result_has_a_tag():
    classes = [each for name in regx.__all__ if isinstance(each := getattr(regx, name), type)]
    kinds = Result, regx.Scheme, tuple
    untagged = [cls for cls in classes if issubclass(cls, kinds) and tag_of(cls) is None]
    assert set(untagged) == {regx.Procedure, regx.Scheme}  # These are only bases.


def test_a_users_learner_is_left_to_pickle():
    model = regx.learn(cases.aliased(), regx.Tuned(FirstColumns(), regx.KFold(3)))
    validation = regx.validate(model, regx.KFold(3))
    for result in (model, model.frozen, validation, regx.report(model, regx.KFold(3))):
        assert_only_public(stored := pickle.dumps(result))
        assert str(pickle.loads(stored)) == str(result)
    assert regx.validate(pickle.loads(pickle.dumps(model)), regx.KFold(3)).mse == validation.mse


def test_public_objects_inside_a_users_own():
    linear = regx.select(cases.aliased(), keep=[0, 1, 3])._predictor
    assert_only_public(stored := pickle.dumps(Wrapped(linear)))
    X = cases.arrays(cases.new_table(), twin=True)[0][None]
    np.testing.assert_array_equal(pickle.loads(stored).linear.predict(X), linear.predict(X))


def test_a_users_subclass_keeps_its_class():
    scheme = OwnFolds(4, remark="mine")
    for twin in (pickle.loads(pickle.dumps(scheme)), copy.copy(scheme), copy.deepcopy(scheme)):
        assert (type(twin), twin.k, twin.remark) == (OwnFolds, 4, "mine")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("name", ["chain", "splits", "finding", "status", "learn_pipeline"])
def test_a_copy_is_whole(name, duplicate):
    assert cases.seen(duplicate(made(name))) == cases.seen(made(name))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol(protocol):
    result = made("chain_float32")
    assert pickle.loads(pickle.dumps(result, protocol)).to_dict() == result.to_dict()


def test_derived_values_are_left_out_and_arrays_stay_sealed():
    fit = cases.plain()
    stored = pickle.dumps(fit)
    assert len(pickle.dumps(cases.used(fit))) == len(stored)
    assert not pickle.loads(pickle.dumps(regx.influence(fit))).leverage.flags.writeable


def test_shared_parts_are_stored_once():
    fit = cases.full()
    first, best, power = pickle.loads(pickle.dumps([fit, regx.select(fit), regx.boxcox(fit).fit]))
    assert best.base is first
    assert power._source is first._source


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(format, "FORMAT", FORMAT + 1)
        stored = pickle.dumps(made("fit_arrays"))
    with pytest.raises(ValueError, match=f"has format {FORMAT + 1}, .* upgrade regx"):
        pickle.loads(stored)
    with pytest.raises(ValueError, match=r"holds a Lasso, .* upgrade regx"):
        regx.restore(FORMAT, "Lasso", {})


def test_a_fit_of_arrays_opens_without_pandas():
    program = (
        "import pickle, sys\n"
        "pickle.loads(sys.stdin.buffer.read()).coef\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(cases.plain()), check=True)
