"""The shipped job and Serve config on a real Ray cluster, whose autoscaler starts local nodes.

`ray start` listens on every interface and finds clusters by their processes, so all of it runs in
network and process namespaces of its own, which have only loopback.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cgap_jobs.execution.ray_session import LOOPBACK_ONLY, QUIET, TOKEN
from cgap_serve.door import PROXY_ENVIRONMENT
from simulated import read_rows

ROOT = Path(__file__).resolve().parents[2]
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
DASHBOARD = "http://127.0.0.1:8265"
# Ray's provider of local nodes expects this head.
HEAD_ID = "f" * 51 + "00000"
AUTOSCALING = {
    "cluster_name": "cgap",
    "max_workers": 2,
    "provider": {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "setup_commands": [],
    "head_setup_commands": [],
    "worker_setup_commands": [],
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 1, "GPU": 1, "object_store_memory": 10**8},
            "node_config": {},
            "min_workers": 1,
            "max_workers": 2,
        },
    },
}
ASK_ENDPOINT = """
import sys, time, httpx
with httpx.Client(base_url="http://127.0.0.1:8000", timeout=200, trust_env=False) as client:
    while True:
        try:
            answer = client.post("/v1/identify", content=open(sys.argv[1], "rb").read())
            if answer.status_code not in (404, 503):
                break
        except httpx.TransportError:
            pass
        time.sleep(0.5)
print(answer.text)
"""
ASK_FOR_WORKERS = """
import json
from cgap.errors import CgapError
from cgap_jobs.execution.ray_session import ray_session

with ray_session("127.0.0.1:6379"):
    from cgap_jobs.training.cluster import GPU_WORKER, most_at_once, room_for, worker_resources

    seen = {"room before": room_for(GPU_WORKER), "trials": most_at_once(GPU_WORKER, 5)}
    seen |= {"share": worker_resources(2, "cuda"), "room after": room_for(GPU_WORKER)}
    try:
        worker_resources(3, "cuda")
    except CgapError as error:
        seen["refusal"] = str(error)
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def on_head(tmp_path_factory):
    """Runs a command on the head, and returns its output. The workers' GPUs are only declared."""
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("util-linux and iproute2 are not installed")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text(json.dumps(AUTOSCALING))
    settings = os.environ | QUIET | LOOPBACK_ONLY | PROXY_ENVIRONMENT
    settings |= {
        "HOME": str(home),
        "CUDA_VISIBLE_DEVICES": "99",
        "RAY_AUTH_TOKEN": TOKEN,
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        # As `ray up` sets them.
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_NODE_TYPE_NAME": AUTOSCALING["head_node_type"],
    }
    # Ray's sockets need a short path, and its files must not pose as another cluster's.
    prepare = "ip link set lo up && mount -t tmpfs none /mnt && echo ready && read -r _"
    settings["RAY_TMPDIR"] = "/mnt"
    pipe = subprocess.PIPE
    # Closing its input ends the shell, and with it every process in the namespaces.
    with subprocess.Popen([*UNSHARE, "sh", "-c", prepare], stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--mount"]
        enter += [f"--pid=/proc/{holder.pid}/ns/pid_for_children", "--preserve-credentials"]

        def run(*command):
            # Not a pipe, which Ray's services would hold open.
            with (log := home / "output").open("a") as output:
                start = output.tell()
                done = subprocess.run(
                    [*enter, *command], env=settings, stdout=output, stderr=output, timeout=400
                )
            text = log.read_bytes()[start:].decode()
            assert done.returncode == 0, text
            return text

        head = "--head", "--port=6379", "--num-cpus=0", "--num-gpus=0", "--disable-usage-stats"
        run("ray", "start", *head, f"--autoscaling-config={home}/ray_bootstrap_config.yaml")
        yield run


def test_training_gets_the_nodes_that_the_autoscaler_allows(on_head):
    """First, because any other work may make the cluster grow."""
    seen = json.loads(on_head(sys.executable, "-c", ASK_FOR_WORKERS).splitlines()[-1])
    assert seen.pop("room before") < seen.pop("room after") == 2
    assert "too small: 3 workers" in seen.pop("refusal")
    assert seen == {"share": {"CPU": 1, "GPU": 1}, "trials": 5}


def test_the_job_finishes_and_says_once_that_the_gpu_is_useless(on_head, collection, tmp_path):
    for folder in collection:
        shutil.copytree(folder, tmp_path / folder.name)
    job = yaml.safe_load((ROOT / "cluster/kuberay/job.yaml").read_text())
    entrypoint = job["spec"]["entrypoint"].replace("s3://BUCKET", str(tmp_path))
    # As KubeRay's submitter does it.
    log = on_head("bash", "-ce", "--", f"ray job submit --address {DASHBOARD} -- {entrypoint} ;")
    assert "on Ray" in (tmp_path / "case/manifest.json").read_text()
    assert sum(row["verdict"] == "match" for row in read_rows(tmp_path / "case/results.csv")) == 12
    assert log.count("FAISS finds no GPU. The CPU does its work") == 1, log


def test_the_serve_config_answers(on_head, own_case, collection, tmp_path):
    config = (ROOT / "serve/config.yaml").read_text().replace("/cases/example", str(own_case))
    (tmp_path / "config.yaml").write_text(config)
    on_head("serve", "deploy", "--address", DASHBOARD, tmp_path / "config.yaml")
    answer = on_head(sys.executable, "-c", ASK_ENDPOINT, collection[0] / "camera1_0.jpg")
    found = json.loads(answer.splitlines()[-1])
    assert (found["verdict"], found["camera"]) == ("match", "camera1")
