import os
import signal
import sys
from functools import partial

import pytest

from cgap_jobs.execution.isolation import isolated, stop_decoders


def test_results_and_errors_come_back_from_one_lasting_process():
    first = isolated(os.getpid, seconds=60)
    assert isolated(partial(os.write, 1, b"chatter"), seconds=60) == 7
    with pytest.raises(ValueError, match="invalid literal"):
        isolated(partial(int, "x"), seconds=60)
    assert isolated(os.getpid, seconds=60) == first != os.getpid()


def test_a_decoder_killed_from_outside_costs_no_file():
    os.kill(killed := isolated(os.getpid, seconds=60), signal.SIGKILL)
    assert isolated(os.getpid, seconds=60) != killed


def test_the_current_folder_cannot_supply_modules(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [folder for folder in sys.path if folder])
    stop_decoders()
    assert isolated(os.getcwd, seconds=60) == str(tmp_path)
