import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest
from distributed import LocalCluster

from glandmap.errors import FileError, GlandmapError, UsageError
from glandmap.pipeline import executor, map_slides, run_each
from tests.support.batches import Job, obey, summary_rows, write_slide


def loopback_cluster(workers):
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard
    )


@pytest.fixture(scope="module")
def cluster():
    # Each death costs a restart, so the scheduler is told to give up sooner than by default.
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        loopback_cluster(2) as cluster,
    ):
        yield cluster


@pytest.fixture
def scheduler(cluster):
    cluster.wait_for_workers(2, timeout=120)
    return cluster.scheduler_address


@pytest.fixture(params=["processes", "cluster"])
def elsewhere(request, monkeypatch):
    """Options that send even a few jobs to other processes."""
    monkeypatch.setattr(executor, "SMALL_IMAGES_A_PROCESS", 2)
    return (
        {"workers": 2}
        if request.param == "processes"
        else {"scheduler": request.getfixturevalue("scheduler")}
    )


def outcomes(folder, names, **options):
    finished = list(run_each(obey, [Job(folder / str(name)) for name in names], **options))
    assert sorted(job.path.name for job, _ in finished) == sorted(map(str, names))
    return {job.path.name: outcome for job, outcome in finished}


def test_a_few_slides_run_here_with_every_thread_and_errors_are_returned(tmp_path):
    got = outcomes(tmp_path, ["bad", "bug", "fine"], workers=3)
    assert got["fine"] == (os.getpid(), 3)
    assert str(got["bad"]) == f"{tmp_path / 'bad'}: is bad"
    assert got["bug"].cause == "met an unexpected error (ZeroDivisionError: first line second line)"


def test_a_slide_that_kills_its_worker_fails_alone(tmp_path, elsewhere):
    got = outcomes(tmp_path, [0, 1, "killer", "bad", *range(2, 9)], **elsewhere)
    assert "killed its worker" in got.pop("killer").cause
    assert got.pop("bad").cause == "is bad"
    assert all(process != os.getpid() and threads == 1 for process, threads in got.values())


def test_large_slides_share_one_process_with_every_thread_and_outlive_a_crash(tmp_path):
    names = [0, "killer", 1, 2, 3]
    for name in names:
        (tmp_path / str(name)).write_bytes(bytes(executor.SMALL_BYTES + 1))
    got = outcomes(tmp_path, names, workers=3)
    assert "killed its worker" in got.pop("killer").cause
    assert {threads for _, threads in got.values()} == {3}


def test_killing_a_worker_in_mid_slide_loses_nothing(tmp_path, elsewhere):
    with ThreadPoolExecutor(1) as background:
        run = background.submit(outcomes, tmp_path, ["slow", *range(6)], **elsewhere)
        while not (tmp_path / "slow").exists() and not run.done():
            time.sleep(0.02)
        psutil.Process(int((tmp_path / "slow").read_text())).kill()
        assert not any(isinstance(outcome, FileError) for outcome in run.result().values())


def test_workers_end_with_a_killed_parent_even_if_its_id_lingers_as_on_windows():
    script = """
import os, time
from glandmap.pipeline.processes import ProcessPool
def work(parent_id):
    os.getppid = lambda: parent_id
    print(os.getpid(), flush=True)
    time.sleep(600)
pool = ProcessPool(work, 1)
pool.submit(os.getpid()).result()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        try:
            parent.communicate(timeout=30)  # The output ends when all who share it have ended.
        except subprocess.TimeoutExpired:
            worker.kill()
            raise


def test_results_equal_those_of_a_plain_run(tmp_path, elsewhere):
    slides = [write_slide(tmp_path / f"{seed}.tif", seed=seed, columns=640) for seed in range(3)]
    inputs = [*slides, write_slide(tmp_path / "no-scale.tif", mpp=None)]
    for slide in inputs:
        map_slides(slide, tmp_path / "here", threshold=0.01)
    map_slides(inputs, tmp_path / "there", threshold=0.01, **elsewhere)
    assert [row["status"] for row in summary_rows(tmp_path / "there")] == ["ok", "ok", "ok", "failed"]
    assert summary_rows(tmp_path / "there") == summary_rows(tmp_path / "here")
    for name in ["0/lesions.xml", "1/overlay.png", "2/report.html"]:
        assert (tmp_path / "there" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()


def test_only_a_few_jobs_are_in_flight(tmp_path, cluster, scheduler):
    jobs = [Job(tmp_path / str(number)) for number in range(40)]
    held = [len(cluster.scheduler.tasks) for _ in run_each(obey, jobs, scheduler=scheduler)]
    assert 0 < max(held) <= 10
    assert not [name for name in cluster.scheduler.worker_plugins if name.startswith("glandmap")]


@pytest.mark.parametrize("unseen", ["slide", "shared"])
def test_a_worker_that_cannot_see_a_file_says_so(tmp_path, scheduler, monkeypatch, unseen):
    """The workers started in another folder, so a relative path leads them nowhere."""
    monkeypatch.chdir(tmp_path)
    (here := tmp_path.relative_to(tmp_path) / "here").touch()
    job = Job(here if unseen == "slide" else tmp_path)
    ((_, error),) = run_each(obey, [job], scheduler=scheduler, shared=[here])
    assert f"cannot see {'it' if unseen == 'slide' else 'here'}; workers need" in error.cause


def test_a_scheduler_that_stops_ends_the_run_with_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr("glandmap.pipeline.cluster._CONNECT_SECONDS", 1)
    jobs = [Job(tmp_path / str(number)) for number in range(20)]
    with loopback_cluster(1) as brief:
        address = brief.scheduler_address
        finished = run_each(obey, jobs, scheduler=address)
        next(finished)
    with pytest.raises(GlandmapError, match="is gone"):
        list(finished)
    with pytest.raises(GlandmapError, match="no dask scheduler answers"):
        list(run_each(obey, jobs, scheduler=address))


@pytest.mark.parametrize("address", ["", "scheduler.json"])
def test_what_is_no_address_is_wrong_usage(tmp_path, address):
    with pytest.raises(UsageError, match="is not a scheduler's address"):
        list(run_each(obey, [Job(tmp_path)], scheduler=address))
