"""Makes the choices that a config leaves open, from the config alone, so that they can be frozen."""

from rlharness.config.schema import Config
from rlharness.core.algorithm import Replay, Rollouts
from rlharness.core.errors import InputError

# Seconds that compiling saves on a call, and that a cold cache costs, from benchmarks/costs.py.
SAVED_PER_ACTION = 150e-6
SAVED_PER_ENV_STEP = 300e-6
SAVED_PER_UPDATE = 1700e-6
SAVED_PER_REPLAY = 2500e-6  # between DQN's and SAC's
BUILD_SECONDS = 48


def settle(config: Config) -> tuple[Config, str]:
    """The config with `schedule_steps` and `backend.compile` fixed, and the mode and its reason in words."""
    compile, mode = decide(config)
    return config.with_options("backend", compile=compile).with_run(
        schedule_steps=config.schedule_steps
    ), mode


def decide(config: Config) -> tuple[bool, str]:
    wish = config.backend.options.compile
    if wish is False:
        return False, "eager"
    if wish == "auto" and seconds_saved(config) < BUILD_SECONDS:
        return False, "eager, as the run is too short to repay compiling"
    undeclared = [kind for kind in ("algo", "agent") if not config.choices[kind].cls.compiles]
    reasons = [f"{kind}={config.choices[kind].name} does not declare that it compiles" for kind in undeclared]
    obstacle = reasons[0] if reasons else config.backend.cls.compile_obstacle()
    if obstacle is None:
        return True, "compiled" if wish is True else "compiled, as the run is long enough to repay it"
    if wish is True:
        raise InputError(f"backend.compile=true cannot be met: {obstacle}. Use backend.compile=false.")
    return False, f"eager, as {obstacle}"


def seconds_saved(config: Config) -> float:
    plan, rows = config.algo.cls.plan(config.algo.options), config.pool_size
    per_step = (SAVED_PER_ACTION + SAVED_PER_ENV_STEP * config.env.cls.compiles) * config.run.actors / rows
    if isinstance(plan, Replay):
        return config.schedule_steps * per_step + SAVED_PER_REPLAY * plan.updates_by(config.schedule_steps)
    size = min(plan.minibatch_size, plan.steps * rows) if isinstance(plan, Rollouts) else plan.minibatch_size
    return config.schedule_steps * (per_step + SAVED_PER_UPDATE * plan.epochs / size)
