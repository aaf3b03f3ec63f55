"""`rlharness [key=value ...]`"""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from rlharness import __version__
from rlharness.cli.arguments import Parser, only_json_on_stdout
from rlharness.cli.dispatch import NO_PLUGINS, VERBS, fail
from rlharness.cli.summary import report
from rlharness.core.errors import InputError

if TYPE_CHECKING:
    from rlharness.config.schema import Config
    from rlharness.training.run import Run

DESCRIPTION = """Train a policy, then check its checkpoint and export it to ONNX and TorchScript.

examples:
  rlharness algo=pg env=cartpole
  rlharness algo=ppo env=gym env.id=Acrobot-v1 seed=1 algo.lr=1e-3
  rlharness -m algo=pg,ppo 'seed=range(3)' hydra/launcher=joblib

The groups are algo, env, agent, backend and preset. `rlharness list` shows their options."""


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    commands = "commands:\n" + "\n".join(f"  {verb:<12}{text}" for verb, text in VERBS.items())
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("rlharness", description=DESCRIPTION, epilog=commands, formatter_class=layout)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run every combination of listed values"
    )
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the config instead of training")
    parser.add_argument("--resolve", action="store_true", help="no effect: --cfg always resolves references")
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="one more folder of configs")
    parser.add_argument("-cn", "--config-name", default="config", metavar="NAME", help="the primary config")
    parser.add_argument("--json", action="store_true", help="print result.json, and the folder, as one line")
    parser.add_argument(NO_PLUGINS, action="store_true", help="load no outside plugins; for any command")
    parser.add_argument("--version", action="version", version=__version__)
    return parser.parse_intermixed_args(arguments)


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments)

    from rlharness.config.compose import compose
    from rlharness.config.overrides import expand, is_for_launcher
    from rlharness.config.settle import settle
    from rlharness.core.registry import Registry
    from rlharness.runs.folder import RunFolder

    registry = Registry()
    launcher = list(filter(is_for_launcher, options.overrides)) if options.multirun else []
    overrides = [override for override in options.overrides if override not in launcher]
    sweep = expand(overrides) if options.multirun else [overrides]
    configs = [compose(one, registry, options.config_dir, options.config_name) for one in sweep]
    if not configs:
        raise InputError("the sweep has no runs in it.")
    if options.cfg:
        print("---\n".join(config.to_yaml() for config in configs), end="")
        return 0
    if options.multirun:
        configs = [numbered(config, index) for index, config in enumerate(configs)]
    for config in configs:
        settle(config)
        if config.run.run_dir is not None:
            RunFolder.vacant(config.run.run_dir)

    if launcher:
        from rlharness.training.launcher import launch

        with only_json_on_stdout(options):
            outcomes = launch(configs, launcher, arguments)
        return max([report_launched(outcome, options) for outcome in outcomes])
    status = 0
    for config in configs:
        status = max(status, train(config, arguments, options))
        if status > 128:
            break
    return status


def numbered(config: "Config", index: int) -> "Config":
    folder = config.run.run_dir
    return config.with_run(run_dir=str(Path(folder, str(index)))) if folder else config


def report_launched(outcome: "Run | Exception", options: argparse.Namespace) -> int:
    if isinstance(outcome, Exception):
        return fail(outcome)
    return report(outcome.dir, outcome.result, options.json)


def train(config: "Config", command: Sequence[str], options: argparse.Namespace) -> int:
    from rlharness.cli.progress import Progress
    from rlharness.training.run import start

    with closing(Progress()) as progress, only_json_on_stdout(options):
        run = start(config, command, progress.toward(config.run.total_steps))
    return report(run.dir, run.result, options.json)
