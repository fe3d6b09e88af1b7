"""Two CPU processes on loopback."""

import os
import socket
import subprocess
import sys

import pytest
import torch
from shared_steps import NEGATIVES, three_steps

from replicate.cli import experiment_main
from replicate.methods.cmc import Contrastive
from replicate.records import read_record
from replicate.setups.multi_gpu import fit_together
from replicate.setups.photographs import PhotographSettings, arm_for
from replicate.training.loop import Trial


def torchrun(*arguments, **variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, *map(str, arguments)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | loopback | variables
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def processes(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    torchrun(root / "tests/shared_steps.py", folder)
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("negatives", NEGATIVES)
def test_losses_gradients_and_banks_equal_those_of_one_process(processes, negatives):
    alone = three_steps(Contrastive, lambda model: model, negatives)
    torch.testing.assert_close(processes[0][negatives, False], alone)


@pytest.mark.slow
def test_the_processes_agree_to_the_last_bit(processes):
    torch.testing.assert_close(*processes, rtol=0, atol=0)


@pytest.mark.slow
def test_batch_normalisation_sees_one_share_and_so_differs(processes):
    alone = three_steps(Contrastive, lambda model: model, 0, batch_statistics=True)
    assert abs(processes[0][0, True][0] - alone[0]) > 1e-4


@pytest.mark.slow
@pytest.mark.thorough
def test_one_process_writes_a_record_of_the_shared_training_and_can_resume(tmp_path):
    changes = ["-p", "steps=8", "-p", "negatives=50", "--device", "cpu", "--resume"]
    command = ["-m", "replicate.experiments", "stl10", *changes, "--out", tmp_path / "r.json"]
    records = []
    written = []
    for _ in range(2):
        assert torchrun(*command, REPLICATE_CACHE=str(tmp_path)).count("The record is at") == 1
        records.append(read_record(tmp_path / "r.json"))
        written.append([f.stat().st_mtime_ns for f in tmp_path.glob("stages/fit_together-*")])
    assert "2 processes" in records[0].hardware
    assert records[0].measured == records[1].measured
    assert len(written[0]) == 1 and written[0] == written[1]
    assert len(list(tmp_path.glob("stages/fit_arm-*"))) == 4  # the short arms


@pytest.mark.slow
@pytest.mark.thorough
def test_all_processes_go_on_from_the_first_ones_checkpoint(root, tmp_path):
    assert torchrun(root / "tests/shared_resume.py", tmp_path).count("resumed for 3 steps") == 2


def test_what_cannot_be_shared_is_refused(book, refused, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert "only stl10" in refused("norb", entry=experiment_main)
    assert "run stl10.labels by itself" in refused("stl10.labels", entry=experiment_main)
    with pytest.raises(ValueError, match="3 processes cannot share a batch of 8"):
        fit_together(None, arm_for(PhotographSettings(batch=8)), Trial(), 3)
