"""Two Ray nodes, with pool and case on S3, against one process; then with the worker killed.

Needs root, `ip` and SeaweedFS's `weed`. Everything runs in two new network namespaces that are
joined only to each other and have no default route.
"""

import argparse
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simulated_pool import DecodeCounter, Pool, triage_command

from cgap_jobs.case.folder import Case
from cgap_jobs.execution.ray_session import QUIET
from cgap_jobs.storage.s3_client import client
from cgap_jobs.threads import map_ahead

HEAD, WORKER = "10.77.0.1", "10.77.0.2"
RAY, S3_PORT, BUCKET = f"{HEAD}:6379", 8333, "evidence"
PATIENCE_SECONDS = 600


def ip(arguments: str) -> str:
    return subprocess.check_output(["ip", *arguments.split()], text=True)


def kill_all_in(namespace: str) -> None:
    while processes := ip(f"netns pids {namespace}").split():
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(int(process), signal.SIGKILL)


@contextmanager
def namespaces() -> Iterator[tuple[str, str]]:
    head, worker = (f"cgap-{role}-{secrets.token_hex(4)}" for role in ("head", "worker"))
    ip(f"netns add {head}")
    ip(f"netns add {worker}")
    try:
        ip(f"link add wire netns {head} type veth peer name wire netns {worker}")
        for name, address in ((head, HEAD), (worker, WORKER)):
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield head, worker
    finally:
        for name in (worker, head):
            kill_all_in(name)
            ip(f"netns delete {name}")


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)


def settings(home: Path) -> dict[str, str]:
    # Without this file in HOME, Ray asks cloud metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return QUIET | {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{HEAD}:{S3_PORT}",
    }


def start_s3(weed: str, home: Path) -> None:
    key = {
        "accessKey": os.environ["AWS_ACCESS_KEY_ID"],
        "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"],
    }
    identity = {
        "name": "owner",
        "credentials": [key],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = (
        f"server -dir=. -ip={HEAD} -master.telemetry=false -master.volumeSizeLimitMB=1024 "
        "-volume.max=32 -filer.localSocket=filer.sock -s3 -s3.config=s3.json "
        f"-s3.port={S3_PORT} -s3.port.iceberg=0 -s3.localSocket=s3.sock"
    )
    subprocess.Popen([weed, *options.split()], cwd=home, stderr=subprocess.DEVNULL)

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HEAD, S3_PORT)) == 0

    wait_for(is_listening)
    client().create_bucket(Bucket=BUCKET)


def start_node(prefix: list[str], options: str, counter: DecodeCounter) -> None:
    command = [*prefix, str(Path(sys.executable).with_name("ray")), "start", *options.split()]
    command += ["--num-cpus=1", "--object-store-memory=200000000", "--disable-usage-stats"]
    subprocess.run(command, check=True, env=counter.environment, stdout=subprocess.DEVNULL)


def compare(pool: Pool, folders: list[Path], weed: str, worker: str) -> bool:
    home, root = Path.home(), f"s3://{BUCKET}"
    start_s3(weed, home)
    files = [file for folder in (pool.known, *folders) for file in folder.rglob("*.jpg")]

    def upload(file: Path) -> None:
        Case(root).write(str(file.relative_to(pool.root)), file.read_bytes())

    list(map_ahead(upload, files, threads=4))
    sources = [f"{root}/{folder.name}" for folder in folders]
    on_head, on_worker = DecodeCounter(home / "head"), DecodeCounter(home / "worker")
    start_node([], f"--head --node-ip-address={HEAD} --include-dashboard=false", on_head)
    # The worker gets an empty folder in place of the local photos.
    hide = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(pool.root)]
    joining = f"--address={RAY} --node-ip-address={WORKER}"
    start_node(["ip", "netns", "exec", worker, *hide], joining, on_worker)

    def run(name: str, ray: str, *, kill: bool = False) -> bytes:
        head, other = on_head.count(), on_worker.count()
        command = triage_command(sources, f"{root}/known", f"{root}/{name}", ray)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=on_head.environment) as job:
            if kill:
                wait_for(lambda: on_worker.count() - other > len(files) / 5)
                kill_all_in(worker)
        print(
            f"{name}: exit status {job.returncode}, decoded {on_head.count() - head} on the head "
            f"and {on_worker.count() - other} on the worker",
            flush=True,
        )
        return Case.open(f"{root}/{name}").read("results.csv").to_pybytes()

    def refuses(cause: str, command: list[str], **changed: str) -> bool:
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | changed)
        print(f"refused: {done.stderr.strip()[-300:]}", flush=True)
        return cause in done.stderr and "Traceback" not in done.stderr

    unseen = triage_command(folders, pool.known, f"{root}/unseen", RAY)
    expected = run("one-process", "off")
    checks = {
        "a wrong key is named": refuses("key was refused", unseen, AWS_SECRET_ACCESS_KEY="wrong"),
        "an unseen path is named": refuses(f"node {WORKER}: workers cannot see", unseen),
        "same results on two nodes": run("two-nodes", RAY) == expected and on_worker.count() > 0,
        "same results with the worker killed": run("worker-killed", RAY, kill=True) == expected,
    }
    for name, passed in checks.items():
        print(f"{name}: {passed}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="where the photos are kept between runs")
    parser.add_argument("--photos", type=int, default=500)
    parser.add_argument("--weed", default="weed")
    parser.add_argument("--worker-namespace", help=argparse.SUPPRESS)
    options = parser.parse_args()

    pool = Pool(options.scratch.resolve(), cameras=30)
    folders = pool.folders(options.photos)
    if options.worker_namespace:
        raise SystemExit(not compare(pool, folders, options.weed, options.worker_namespace))
    with tempfile.TemporaryDirectory() as home, namespaces() as (head, worker):
        inside = ["ip", "netns", "exec", head, sys.executable, *sys.argv]
        done = subprocess.run([*inside, "--worker-namespace", worker], env=settings(Path(home)))
    raise SystemExit(done.returncode)


if __name__ == "__main__":
    main()
