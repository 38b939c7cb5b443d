"""Send `cgap serve` good and bad requests from many clients, and kill replicas on the way.

Exits with 1 on any answer that is lost or is not the one expected. The photos are simulated.
"""

import argparse
import hashlib
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from endpoint import post, running_server

import cgap_jobs
from cgap.residuals.photo import measure
from cgap.simulation.camera import CameraModel, Shot
from cgap_serve.settings import most_upload_bytes

STAGES = 10
KILLED_IN_STAGE = {2: "Decoder", 4: "Scorer"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=cut-here"}


class Probe(NamedTuple):
    request: dict[str, Any]
    status: int
    fields: dict[str, object]


def shot(camera: int, scene: int, side: int) -> bytes:
    return Shot(CameraModel.random(camera, (side, side)).body(0), 100 * camera + scene).jpeg()


def make_case(folder: Path, side: int) -> Path:
    for camera in range(2):
        (folder / "known" / str(camera)).mkdir(parents=True)
        for scene in range(5):
            (folder / "known" / str(camera) / f"{scene}.jpg").write_bytes(shot(camera, scene, side))
    cgap_jobs.triage(folder / "known" / "0", folder / "case", known=folder / "known")
    return folder / "case"


def make_probes(case: Path, side: int) -> list[Probe]:
    identifier = cgap_jobs.Identifier(case)
    good = [shot(camera, scene, side) for camera in range(3) for scene in range(10, 13)]
    probes = [
        Probe({"body": b"no parts", "headers": MULTIPART}, 400, {}),
        Probe({"body": b"", "headers": {"Content-Length": str(most_upload_bytes() + 1)}}, 413, {}),
        Probe({"body": good[0], "headers": {"Origin": "http://other.example"}}, 403, {}),
        Probe({"body": good[0], "path": "/nowhere"}, 404, {}),
    ]
    part = b'--cut-here\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n%b\r\n'
    for data in (*good, b"", b"plain text", good[0][:1000], random.Random(0).randbytes(300_000)):
        (finding,) = identifier.judge([measure(data)], [data])
        status = 422 if finding.verdict == "unreadable" else 200
        fields: dict[str, object] = {"sha256": hashlib.sha256(data).hexdigest()}
        fields |= {"verdict": finding.verdict, "camera": finding.camera, "pce": finding.pce}
        form = {"body": part % data + b"--cut-here--\r\n", "headers": MULTIPART}
        probes += [Probe({"body": data}, status, fields), Probe(form, status, fields)]
    return probes


def outcome(address: str, probe: Probe) -> str:
    try:
        response, body = post(address, **probe.request)
    except OSError as error:
        return f"FAULT: lost ({error})"
    if response.status == 503 and response.getheader("Retry-After"):
        return "503 with Retry-After"
    if response.status != probe.status or not probe.fields.items() <= json.loads(body).items():
        return f"FAULT: {response.status} {body[:200]!r}"
    return f"{response.status} {probe.fields.get('verdict', 'refused')}"


def replicas(server: psutil.Process, deployment: str = "") -> list[psutil.Process]:
    found = []
    for process in server.children(recursive=True):
        with suppress(psutil.Error):
            if f"ServeReplica:cgap:{deployment}" in " ".join(process.cmdline()):
                found.append(process)
    return found


def megabytes(processes: list[psutil.Process]) -> int:
    """Resident set size: other programs do not move it, but shared pages count in each."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--side", type=int, default=256, help="of the photos, in pixels")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.clients) as pool:
        case = make_case(Path(scratch), options.side)
        probes, rng = make_probes(case, options.side), random.Random(0)
        with running_server(case) as (server, address):
            for stage in range(STAGES):
                chosen = rng.choices(probes, k=options.requests // STAGES)
                answers = [pool.submit(outcome, address, probe) for probe in chosen]
                if deployment := KILLED_IN_STAGE.get(stage):
                    answers[len(answers) // 4].result()
                    before = replicas(server, deployment)
                    before[0].kill()
                    deadline = time.monotonic() + 300
                    while not set(replicas(server, deployment)) - set(before):
                        if time.monotonic() > deadline:
                            sys.exit(f"the killed {deployment} did not come back")
                        time.sleep(1)
                    print(f"killed a {deployment}, and a new one started")
                outcomes.update(answer.result() for answer in answers)
                each = {n: replicas(server, n) for n in ("Gateway", "Decoder", "Scorer")}
                sizes = ", ".join(f"{len(p)} {name} {megabytes(p)}" for name, p in each.items())
                total = megabytes([server, *server.children(recursive=True)])
                print(f"{outcomes.total():>6} answers; {total} MB in all; {sizes}", flush=True)
    for name, count in sorted(outcomes.items()):
        print(f"{count:>6} {name}")
    sys.exit(any(name.startswith("FAULT") for name in outcomes))


if __name__ == "__main__":
    main()
