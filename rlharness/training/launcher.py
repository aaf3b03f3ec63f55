"""Hands the runs of a sweep to one of Hydra's launchers, such as joblib's."""

import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException

from rlharness.config.compose import hydra_error, own_hydra
from rlharness.config.library import CONF
from rlharness.config.overrides import quoted
from rlharness.config.schema import Config, parse_config
from rlharness.core.errors import InputError, RunError
from rlharness.core.registry import Registry
from rlharness.training.run import Run, start

# Each run has a folder and a log of its own.
QUIET = ("hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null")


def launch(
    configs: Sequence[Config], overrides: Sequence[str], command: Sequence[str]
) -> list[Run | InputError | RunError]:
    """Hydra sweeps over the numbers of the configs, which have all been composed and checked here."""
    task = partial(carry_out, [config.to_plain() for config in configs], list(command), list(sys.path))
    with own_hydra(CONF, configs[0].registry):
        try:
            hydra.compose(None, list(overrides))
        except HydraException as error:
            raise hydra_error(error) from error
        # On a cluster, the jobs must be able to reach the launcher's files, as they do the runs' folders.
        run_dir = configs[0].run.run_dir
        parent = Path(run_dir).expanduser().parent if run_dir else Path("outputs")
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".launcher-", dir=parent.absolute()) as scratch:
            sweep = [*QUIET, f"hydra.sweep.dir={quoted(scratch)}", *overrides, f"+job=range({len(configs)})"]
            running: Any = GlobalHydra.instance().hydra
            return [job.return_value for batch in running.multirun(None, task, sweep) for job in batch]


def carry_out(
    configs: list[dict[str, Any]], command: list[str], path: list[str], job: Any
) -> Run | InputError | RunError:
    """In another process, which finds the plugins anew."""
    sys.path += [entry for entry in path if entry not in sys.path]
    try:
        return start(parse_config(configs[job.job], Registry()), command)
    except (InputError, RunError) as error:
        return error
