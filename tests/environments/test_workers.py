import multiprocessing
import os
import time
from contextlib import closing, suppress

import psutil
import pytest
import torch

from rlharness import RunError, Streams
from rlharness.core.workers import Worker, Workers
from rlharness.environments.gym_ids import Gym, GymConfig
from support import TINY_PPO, TOY, finished, run_of


class Servant:
    def pid(self):
        return os.getpid()

    def close(self):
        time.sleep(100)


def test_each_worker_is_a_process_and_one_that_will_not_close_is_killed(monkeypatch):
    monkeypatch.setattr("rlharness.core.workers.PATIENCE", 0.3)
    workers = Workers({"one": Servant, "two": Servant})
    pids = workers.call("pid")
    assert len({os.getpid(), *pids}) == 3
    with pytest.raises(RunError, match="AttributeError"):
        workers.call("nothing")
    assert workers.call("pid") == pids
    workers.close()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("9", "was killed by signal 9"), ("exit", "exited with status 3"), ("crash", "the simulator broke")],
)
def test_a_worker_that_dies_or_raises_stops_the_run_cleanly(fault, cause):
    run = run_of(
        *TINY_PPO, TOY, f"env.kwargs={{fault:{fault},after:40}}", "env.workers=2", "checkpoint.every=1"
    )
    assert (run.result["status"], run.result["steps"], cause in run.result["error"]) == ("failed", 128, True)
    assert (run.dir / "checkpoints/step-000000000128.safetensors").exists()
    assert ("gym_toys.py" in (run.dir / "traceback.txt").read_text()) == (fault == "crash")


def test_an_environment_gets_the_same_torch_settings_in_any_process():
    job = (*TINY_PPO, TOY, "env.kwargs.fault=torch", "backend.threads=2")
    assert len({finished(*job, f"env.workers={count}").result["fingerprint"] for count in (0, 1)}) == 1


def test_a_program_that_an_environment_starts_can_be_terminated():
    with closing(
        Gym(GymConfig(1, id="gym_toys:Toy-v0", kwargs={"fault": "helper"}, workers=1), Streams(0))
    ) as env:
        env.reset(torch.empty(1, 0), restart=True)
        assert env.step(torch.zeros(1, dtype=torch.int64), None)["valid"].all()


def test_the_last_words_of_a_worker_that_has_exited_are_read():
    worker = Worker("it", lambda: 1 / 0, 0)
    assert worker.ended(30)
    assert "ZeroDivisionError" in str(worker.receive())
    worker.pipe.close()


class Parent:
    def start(self):
        (child := multiprocessing.get_context("fork").Process(target=time.sleep, args=(100,))).start()
        return os.getpid(), child.pid

    def close(self): ...


def test_a_child_of_a_dead_worker_neither_blocks_a_large_message_nor_is_left():
    with closing(Workers({"the worker": Parent})) as workers:
        ((worker, child),) = workers.call("start")
        child = psutil.Process(child)
        os.kill(worker, 9)
        with pytest.raises(RunError, match="killed by signal 9"):
            workers.call("start", bytes(2**24))
        assert child.status() != psutil.STATUS_ZOMBIE
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.time() < child.create_time() + 90
