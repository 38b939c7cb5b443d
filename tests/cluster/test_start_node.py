import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "cluster" / "start-node.sh"
TOKEN = "0123456789abcdef" * 4
HEAD, WORKER, PUBLIC = "10.0.0.1", "10.0.0.2", "203.0.113.7"
MEMORY = 512 << 30


@pytest.fixture
def start(tmp_path):
    """Runs the script on a made-up machine, whose docker prints its arguments."""
    programs = {
        "docker": 'printf "%s\\n" "$@"',
        "hostname": 'echo "$ADDRESSES"',
        "getconf": f"case $1 in PAGE_SIZE) echo 4096;; _PHYS_PAGES) echo {MEMORY // 4096};; esac",
    }
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run(own, *options, **variables):
        path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        machine = {"PATH": path, "ADDRESSES": f"{own} 172.17.0.1 fd00::1", "RAY_AUTH_TOKEN": TOKEN}
        command = [SCRIPT, "image", HEAD, own, *options]
        return subprocess.run(
            command, env=machine | variables, capture_output=True, text=True, timeout=60
        )

    return run


def test_the_head_needs_the_token_and_keeps_its_dashboard_local(start):
    output = start(HEAD).stdout
    wanted = {"--head", "--dashboard-host=127.0.0.1", "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN"}
    assert wanted <= set(output.splitlines())
    assert TOKEN not in output


def test_a_worker_joins_the_head_with_its_docker_options(start):
    words = start(WORKER, "--volume", "/my photos:/pool:ro").stdout.splitlines()
    assert words.index("/my photos:/pool:ro") < words.index("image")
    assert {f"--address={HEAD}:6379", f"--node-ip-address={WORKER}"} <= set(words)
    assert "--head" not in words


def test_shared_memory_holds_rays_object_store(start):
    words = start(HEAD).stdout.splitlines()
    # Ray takes 30% of the memory, and at most 95% of /dev/shm.
    assert 0.3 * MEMORY / 0.95 <= int(words[words.index("--shm-size") + 1]) < MEMORY / 2


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"RAY_AUTH_TOKEN": ""}, "RAY_AUTH_TOKEN"),
        ({"RAY_AUTH_TOKEN": "short"}, "32 characters"),
        ({"ADDRESSES": WORKER}, "not among"),
        ({"ADDRESSES": f"{HEAD} {PUBLIC}"}, f"public address {PUBLIC}"),
        ({"ADDRESSES": f"{HEAD} 2001:db8::1"}, "public address 2001:db8::1"),
    ],
)
def test_an_unsafe_start_is_refused(start, variables, cause):
    done = start(HEAD, **variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_firewalled_public_machine_starts(start):
    assert "--head" in start(HEAD, ADDRESSES=f"{HEAD} {PUBLIC}", CGAP_FIREWALLED="yes").stdout
