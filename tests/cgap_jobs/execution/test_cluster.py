import fcntl
import os
import signal
import socket
from functools import partial

import pytest

import cgap_jobs
from cgap.errors import CgapError
from cgap.gpu import availability
from cgap_jobs.case.folder import Case
from cgap_jobs.execution.ray_session import ray_session
from cgap_jobs.execution.runner import RAY_FROM_PHOTOS, InProcess, job_size, open_runner
from cgap_jobs.rows import Rows
from cgap_jobs.triaging import grouping, job
from cgap_jobs.triaging.extraction import extract, in_batches
from cgap_jobs.triaging.pool import list_files
from cgap_jobs.triaging.visibility import check_nodes

without_gpu = pytest.mark.skipif(availability.NVIDIA_DRIVER.exists(), reason="there is a GPU")


@pytest.fixture(scope="module")
def on_ray():
    # Ray schedules a declared GPU whether or not there is one.
    with ray_session("local", num_gpus=1), open_runner("local", 0) as runner:
        yield runner


def test_an_address_without_ray_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, cause in (
            (f"127.0.0.1:{closed.getsockname()[1]}", "refused"),
            ("locale", "HOST:PORT"),
            ("127.0.0.1:port", "integer"),
        ):
            with pytest.raises(CgapError, match=f"reach Ray.*{cause}"), open_runner(address, 1):
                pass


def test_a_rerun_of_a_modest_pool_stays_in_process():
    with open_runner("auto", job_size(0, 2 * RAY_FROM_PHOTOS)) as runner:
        assert isinstance(runner, InProcess)


@pytest.mark.parametrize("count", [1, 5])
def test_the_work_of_a_killed_worker_is_done_again(on_ray, tmp_path, count):
    death = tmp_path / "died"

    def square(number):
        if number == count - 1 and not death.exists():
            death.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    assert list(on_ray.map(square, range(count))) == [number**2 for number in range(count)]
    assert death.exists()


def test_a_long_job_goes_to_ray_in_windows_and_keeps_its_order(on_ray, monkeypatch):
    from cgap_jobs.execution import ray_data

    monkeypatch.setattr(ray_data, "WINDOW_BYTES", 1)
    monkeypatch.setattr(ray_data, "FEWEST_PER_WORKER", 2)
    taken, count = [], 4 * on_ray.workers + 1
    rows = Rows(lambda row: taken.append(row) or row, ((n,) for n in range(count)))
    results = on_ray.map(lambda batch: batch[0][0], in_batches(rows, 1))
    assert next(results) == 0 and len(taken) == 2 * on_ray.workers
    assert list(results) == list(range(1, count))


def test_a_cluster_groups_in_parts_and_then_checks_that_nothing_changed(
    on_ray, collection, tmp_path, monkeypatch
):
    import ray

    for module in (job, grouping):
        monkeypatch.setattr(module, "PART_PHOTOS", 10)
    options = {"known": collection[1], "ray": ray.get_runtime_context().gcs_address}
    first, second = (cgap_jobs.triage(collection[0], tmp_path, **options) for _ in range(2))
    assert first.matches == {"camera0": 6, "camera1": 6} and second.same_as_run == 1
    assert Case.open(tmp_path).manifest()["settings"]["ran"] == "on Ray"


@pytest.fixture
def gpu_share():
    """Workers cannot import this module, so their steps must be local functions."""

    def step(_):
        import ray

        return ray.get_runtime_context().get_assigned_resources().get("GPU", 0)

    return step


@pytest.fixture
def fresh_runner(on_ray, monkeypatch):
    """Nothing has been said yet about any GPU."""
    monkeypatch.setattr(availability, "_fault", "")
    return type(on_ray)()


@pytest.fixture
def on_gpus(fresh_runner, monkeypatch):
    """The declared GPU passes its trial, as on a node that works or that joins later."""
    from cgap_jobs.execution import ray_gpus

    passed = ray_gpus.Outcome(None, "", "")
    monkeypatch.setattr(ray_gpus, "_trial", lambda: passed)
    return fresh_runner.on_gpus(4)


@pytest.mark.parametrize("count", [1, 3])
def test_only_steps_that_ask_get_a_gpu(on_ray, on_gpus, gpu_share, count):
    assert list(on_gpus.map(gpu_share, range(count))) == [0.25] * count
    assert list(on_ray.map(gpu_share, range(count))) == [0] * count


def test_workers_with_a_gpu_outlive_their_batches(on_gpus):
    batches = 4 * on_gpus.workers + 4
    assert len(set(on_gpus.map(lambda _: os.getpid(), range(batches)))) <= batches // 2


@without_gpu
def test_a_useless_gpu_is_named_once_and_holds_no_step_back(fresh_runner, gpu_share, caplog):
    for _ in range(2):
        assert list(fresh_runner.on_gpus().map(gpu_share, [0])) == [0]
    assert caplog.text.count("on the node 127.0.0.1: FAISS finds no GPU") == 1


@without_gpu
def test_a_node_that_joins_with_a_useless_gpu_is_named_once(on_gpus, caplog, monkeypatch):
    monkeypatch.setattr("ray.util.get_node_ip_address", lambda: "the head")
    assert list(on_gpus.map(abs, [-1, -2, -3])) == [1, 2, 3]
    assert caplog.text.count("on the node 127.0.0.1: FAISS finds no GPU") == 1
    assert not availability.gpu_fault()


@pytest.fixture
def only_here(tmp_path):
    """`tmp_path` by a name that means nothing to another process."""
    opened = os.open(tmp_path, os.O_RDONLY)
    folder = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, 900)
    yield f"/proc/self/fd/{folder}"
    for descriptor in (opened, folder):
        os.close(descriptor)


def test_a_path_that_workers_cannot_see_is_an_error_not_a_row(on_ray, tmp_path, only_here):
    (tmp_path / "photo.jpg").write_bytes(b"text")
    for pool, out, named in (
        (only_here, tmp_path, r"\S*photo.jpg"),
        (tmp_path, only_here, "the case"),
    ):
        case, files = Case.at(f"{out}/case"), list_files([f"{pool}/photo.jpg"])
        with case.writing(), pytest.raises(CgapError, match=f"workers cannot see {named}"):
            list(extract(case, files, on_ray, print))


def test_other_nodes_are_asked_before_the_work(on_ray, tmp_path, only_here, monkeypatch):
    monkeypatch.setattr("ray.runtime_context.RuntimeContext.get_node_id", lambda _: "elsewhere")
    (tmp_path / "photo.jpg").write_bytes(b"text")
    case = Case.at(tmp_path / "case")
    check = partial(check_nodes, case, runner=on_ray)
    check(list_files([tmp_path / "photo.jpg"]))
    with pytest.raises(CgapError, match=r"on the node 127.0.0.1: workers cannot see .*photo"):
        check(list_files([f"{only_here}/photo.jpg"]))
