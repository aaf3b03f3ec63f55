import random
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import rlharness
from rlharness import InputError, Logger, LoggerConfig, Plugin
from rlharness.config.compose import compose
from rlharness.training.loop import unwatched
from rlharness.training.resume import resume_run
from rlharness.training.run import start
from support import KEEP_ALL, TINY, TINY_PPO, TOY, crashed, finished, lines_of, registry_with_toys

QUIET = "export.formats=[]"
HEARD = []


class Listener(Logger):
    def on_start(self, run):
        HEARD.append(("start", run.step, len(list(run.metrics()))))

    def on_metrics(self, metrics):
        HEARD.append(("metrics", metrics["step"]))

    def on_evaluation(self, step, score):
        HEARD.append(("evaluation", step, score["episodes"]))

    def on_checkpoint(self, step, path):
        HEARD.append(("checkpoint", step, path.is_file()))

    def on_end(self, result):
        HEARD.append(("end", result["status"]))


class Meddler(Logger):
    def meddle(self, *news):
        torch.manual_seed(5), np.random.seed(5), random.seed(5)
        torch.rand(3), np.random.rand(), random.random()
        torch.set_default_dtype(torch.float64), torch.set_grad_enabled(False), torch.set_num_threads(2)
        for item in news:
            for part in [item] if isinstance(item, dict) else getattr(item, "__dict__", {}).values():
                isinstance(part, dict) and part.clear()

    on_start = on_metrics = on_evaluation = on_checkpoint = on_end = meddle


@dataclass(frozen=True)
class StopperConfig(LoggerConfig):
    at: int = 128


class Stopper(Logger):
    def on_metrics(self, metrics):
        if metrics["step"] >= self.config.at:
            self.stop("that is enough")


class Failing(Logger):
    def on_metrics(self, metrics):
        raise OSError("the server is down")


class Package:
    @rlharness.hookimpl
    def rlharness_loggers(self):
        plain = [Plugin(cls.__name__.lower(), LoggerConfig, cls) for cls in (Listener, Meddler, Failing)]
        return [Plugin("stopper", StopperConfig, Stopper), *plain]


REGISTRY = registry_with_toys().with_modules(())
REGISTRY.add(Package(), "loggers", "1")


def logged(*overrides):
    return start(compose([*overrides, QUIET], REGISTRY), overrides)


def resumed(folder, *overrides):
    return resume_run(folder, REGISTRY, overrides, False, unwatched)


def test_a_logger_hears_each_event_in_order_and_again_after_a_resume():
    HEARD.clear()
    run = logged(*TINY_PPO, "total_steps=128", "eval.every=128", "checkpoint.every=64", "logger=listener")
    expected = [
        *(
            ("start", 0, 0),
            ("metrics", 64),
            ("checkpoint", 64, True),
            ("metrics", 128),
            ("evaluation", 128, 3),
        ),
        *(("checkpoint", 128, True), ("evaluation", 128, 3), ("end", "finished")),
    ]
    assert expected == HEARD
    HEARD.clear()
    resumed(run.dir, "total_steps=192")
    assert HEARD[:2] == [("start", 128, 2), ("metrics", 192)]


@pytest.mark.parametrize("job", [(*TINY, "algo=plain"), (*TINY_PPO, TOY, "env.kwargs.fault=globals")])
def test_a_logger_changes_no_bit(job):
    job = (*job, *KEEP_ALL, "eval.every=1")
    alone, watched = finished(*job, QUIET), logged(*job, "logger=meddler")
    assert watched.result["status"] == "finished"
    assert [watched.result[key] for key in ("fingerprint", "eval")] == [
        alone.result[key] for key in ("fingerprint", "eval")
    ]


def test_a_stopped_run_is_a_shorter_run_and_stays_stopped_until_it_is_extended():
    run = logged(*TINY_PPO, *KEEP_ALL, "total_steps=320", "logger=stopper")
    assert (run.result["status"], run.result["stopped"]) == ("finished", "logger=stopper: that is enough")
    short, whole = (finished(*TINY_PPO, QUIET, "schedule_steps=320", f"total_steps={n}") for n in (128, 320))
    assert run.result["fingerprint"] == short.result["fingerprint"]
    assert (
        resumed(crashed(run, "copy", 64), "logger=none").result["fingerprint"] == short.result["fingerprint"]
    )
    assert rlharness.verify(run)["same"]
    longer = resumed(run.dir, "total_steps=320", "logger=none").result
    assert (longer["fingerprint"], longer["stopped"]) == (whole.result["fingerprint"], None)


def test_a_logger_that_fails_costs_no_training_and_is_reported():
    HEARD.clear()
    result = logged(*TINY_PPO, "logger=[failing,listener]").result
    assert (result["status"], result["steps"], bool(result["eval"])) == ("failed", 256, True)
    assert "its on_metrics raised OSError: the server is down" in result["checks"]["logger=failing"]["reason"]
    assert ("metrics", 256) in HEARD


def test_early_stop_ends_at_the_first_line_that_reaches_the_score():
    run = logged("algo=pg", "logger.early_stop.score=40")
    *before, last = (line["episode_return"] for line in lines_of(run.dir / "metrics.jsonl"))
    assert max(before) < 40 <= last


def test_early_stop_keeps_its_patience_across_a_resume():
    job = (*TINY_PPO, "env=chain", "logger.early_stop.patience=192")
    unbroken, begun = logged(*job, "total_steps=999"), logged(*job, "total_steps=128", "schedule_steps=999")
    assert unbroken.result["steps"] == resumed(begun.dir, "total_steps=999").result["steps"] == 256


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("logger=early_stop", "needs logger.early_stop.score"),
        ("logger=earlystop", "Did you mean logger=early_stop?"),
        ("logger.score=3", "Did you mean logger.early_stop.score?"),
        ("logger.early_stop.scor=3", "Did you mean logger.early_stop.score?"),
    ],
)
def test_bad_options_are_refused_before_a_folder_is_made(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        logged(*TINY_PPO, override)
    assert not list(tmp_path.iterdir())


def test_no_logger_is_led_out_of_the_folder_by_a_link():
    run = logged(*TINY_PPO, "logger=listener")
    (run.dir / "notes.txt").symlink_to("../mine")
    with pytest.raises(InputError, match=r"notes\.txt is a symbolic link"):
        resumed(run.dir, "total_steps=999")
