"""`load` opens a pickle only if it is trusted, and says what is wrong with any other file."""

import bz2
import gzip
import lzma
import pickle
import zlib

import pytest

import regx
from regx._pickling import format
from tests.storage import cases

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zlib.compress]
RUN = []


def note_a_run():
    RUN.append(True)


class Runs:
    def __reduce__(self):
        return note_a_run, ()


@pytest.fixture
def file(tmp_path):
    def holding(data):
        (path := tmp_path / "stored").write_bytes(data)
        return path

    return holding


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_nothing_runs_unless_it_is_trusted(file, protocol, compress):
    RUN.clear()
    path = file(compress(pickle.dumps(Runs(), protocol)))
    with pytest.raises(ValueError, match=r"a pickle can run any code .* pass trusted=True"):
        regx.load(path)
    with pytest.raises(TypeError, match="trusted is 'no'; it must be True or False"):
        regx.load(path, trusted="no")
    assert not RUN
    regx.load(str(path), trusted=True)
    assert RUN == [True]


@pytest.mark.parametrize("compress", [0, 3])
def test_a_file_from_joblib(tmp_path, compress):
    model = cases.made("select_p_value")
    pytest.importorskip("joblib").dump(model, path := tmp_path / "model", compress)
    with pytest.raises(ValueError, match="trusted=True"):
        regx.load(path)
    assert regx.load(path, trusted=True).to_dict() == model.to_dict()


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("data", [b"x,y\n1,2\n", b'{"coef": [1.5]}', b"PK\x03\x04", b".5,1\n"])
def test_a_file_that_is_no_pickle(file, data, trusted):
    with pytest.raises(ValueError, match=r"stored is not a pickle.* use regx\.read"):
        regx.load(file(data), trusted=trusted)


def test_other_things_that_are_no_pickle(file, tmp_path):
    with pytest.raises(ValueError, match="is not a pickle"):
        regx.load(file(gzip.compress(b"x,y\n1,2\n")), trusted=True)
    with pytest.raises(ValueError, match="stored is empty"):
        regx.load(file(b""), trusted=True)
    with pytest.raises(FileNotFoundError):
        regx.load(tmp_path / "absent", trusted=True)
    with pytest.raises(TypeError, match="path is a bytes; it must be the name of a file"):
        regx.load(pickle.dumps(1), trusted=True)


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_a_file_that_is_cut_short(file, compress):
    data = compress(pickle.dumps(cases.made("fit_arrays")))
    after_stops = [place + 1 for place in range(8, len(data) - 1) if data[place] == pickle.STOP[0]]
    for length in (8, len(data) // 2, len(data) - 1, *after_stops):
        with pytest.raises(ValueError, match="stored is cut short or damaged"):
            regx.load(file(data[:length]), trusted=True)


def test_a_newer_format(file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(format, "FORMAT", 99)
        path = file(pickle.dumps(regx.KFold(3)))
    with pytest.raises(ValueError, match=r"has format 99, .* upgrade regx"):
        regx.load(path, trusted=True)


def test_todays_results_on_dask_are_not_taken_for_the_releases(file):
    pytest.importorskip("dask.dataframe")
    results = cases.on_dask()
    found = regx.load(file(pickle.dumps(results)), trusted=True)
    assert {name: str(found[name]) for name in found} == {n: str(results[n]) for n in results}
    assert (
        found["validation"].to_frame().compute().equals(results["validation"].to_frame().compute())
    )
