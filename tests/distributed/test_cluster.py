"""A small version of `python -m benchmarks dask`, on two real worker processes."""

import pytest

from benchmarks import dask as job


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_stopping_a_worker_changes_nothing(tmp_path):
    job.write_parquet(tmp_path, parts=12, rows=2000, columns=4)
    with job.cluster(memory_limit="1GB") as client:
        expected = job.analyse(job.read(tmp_path))
        first = set(client.scheduler_info()["workers"])
        found = job.analyse(job.with_a_death(job.read(tmp_path), tmp_path / "died", after=2))
        assert (tmp_path / "died").exists()
        assert first - set(client.scheduler_info()["workers"])
    assert found == expected
    in_memory = job.analyse(job.read(tmp_path).compute())
    assert found == pytest.approx(in_memory, rel=1e-10)
