"""`rlharness [key=value ...]`"""

import argparse
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from rlharness import __version__
from rlharness.cli.arguments import Parser, only_json_on_stdout
from rlharness.cli.dispatch import NO_PLUGINS, VERBS
from rlharness.cli.summary import report

DESCRIPTION = """Train a policy, then check its checkpoint and export it to ONNX and TorchScript.

examples:
  rlharness algo=pg env=cartpole
  rlharness algo=ppo env=gym env.id=Acrobot-v1 seed=1 algo.lr=1e-3
  rlharness -m algo=pg,ppo 'seed=range(10)' run_dir=outputs/study
  rlharness --config experiment.yaml

The groups are algo, env, agent, backend, deploy and preset. `rlharness list` shows their options."""


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    commands = "commands:\n" + "\n".join(f"  {verb:<12}{text}" for verb, text in VERBS.items())
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser("rlharness", description=DESCRIPTION, epilog=commands, formatter_class=layout)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run each combination of listed values, in parallel"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="an experiment, or a run's config.yaml")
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

    from rlharness.cli.progress import Progress
    from rlharness.config.compose import compose
    from rlharness.config.experiment import ExperimentFile
    from rlharness.config.overrides import expand, launcher_and_rest
    from rlharness.core.registry import Registry

    file = options.config and ExperimentFile(options.config)
    is_sweep = options.multirun or bool(file and file.sweep)
    launcher, overrides = launcher_and_rest(options.overrides) if is_sweep else ([], options.overrides)
    with file.blamed(overrides) if file else nullcontext():
        each = (
            expand([*(file.sweep_beside(overrides) if file else ()), *overrides]) if is_sweep else [overrides]
        )
        whole, registry = map(file.beneath, each) if file else each, Registry()
        configs = [compose(one, registry, options.config_dir, options.config_name) for one in whole]
    if options.cfg:
        print("---\n".join(config.to_yaml() for config in configs), end="")
        return 0

    if is_sweep:
        from rlharness.cli.sweeps import follow, of_training
        from rlharness.sweeps import sweep
        from rlharness.sweeps.launcher import Launcher

        with closing(Progress()) as progress:
            ends = sweep.begin(configs, each, arguments, chosen := Launcher(launcher), progress.toward)
            return follow(ends, chosen, of_training, options.json)

    from rlharness.runs.folder import RunFolder
    from rlharness.training.run import start

    if (config := configs[0]).run.run_dir is not None:
        RunFolder.vacant(config.run.run_dir)  # before an environment takes its time to start
    with closing(Progress()) as progress, only_json_on_stdout(options):
        run = start(config, arguments, progress.toward(config.run.total_steps))
    return report(run.dir, run.result, options.json)
