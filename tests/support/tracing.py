"""Which addresses a command and all its children use, by strace."""

import ipaddress
import re
import shutil

import pytest

from simulated import run_cgap

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
ADDRESS = re.compile(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"')


def strace(log):
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    return ["strace", "-f", "--seccomp-bpf", "-o", str(log), "-e", calls]


def assert_loopback_only(log):
    addresses = {ipaddress.ip_address(text) for text in ADDRESS.findall(log.read_text())}
    assert addresses, "the trace saw no socket at all"
    assert {a for a in addresses if not (getattr(a, "ipv4_mapped", None) or a).is_loopback} == set()


def run_on_loopback_only(log, *arguments):
    done = run_cgap(*arguments, before=strace(log))
    assert_loopback_only(log)
    return done
