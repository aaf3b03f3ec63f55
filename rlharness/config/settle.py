"""Makes the choices that a config leaves open, from the config alone, so that they can be frozen."""

from rlharness.config.schema import Config
from rlharness.core.algorithm import Episodes, Replay, Rollouts
from rlharness.core.errors import InputError

# Seconds that compiling saves, and that an empty cache costs. benchmarks/costs.py sets them beside real runs.
SAVED_PER_ACTION = 230e-6
SAVED_PER_ENV_STEP = 230e-6
SAVED_PER_ROLLOUT = 1300e-6
SAVED_PER_UPDATE = 1400e-6
SAVED_PER_ROW = 2e-6  # of an update's batch
BUILD_SECONDS = {Rollouts: 22, Episodes: 16, Replay: 16}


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
    undeclared = [kind for kind in ("algo", "agent") if not config.choices[kind].cls.compiles]
    reasons = [f"{kind}={config.choices[kind].name} does not declare that it compiles" for kind in undeclared]
    if wish == "auto" and not reasons and config.schedule_steps < break_even(config):
        return False, "eager, as the run is too short to repay compiling"
    obstacle = reasons[0] if reasons else config.backend.cls.compile_obstacle()
    if obstacle is None:
        return True, "compiled" if wish is True else "compiled, as the run is long enough to repay it"
    if wish is True:
        raise InputError(f"backend.compile=true cannot be met: {obstacle}. New runs can set it to false.")
    return False, f"eager, as {obstacle}"


def break_even(config: Config) -> float:
    """The steps after which compiling has repaid a cold build."""
    plan, rows = config.algo.cls.plan(config.algo.options), config.pool_size
    saved = (SAVED_PER_ACTION + SAVED_PER_ENV_STEP * config.env.cls.compiles) * config.run.actors / rows
    build = next(seconds for kind, seconds in BUILD_SECONDS.items() if isinstance(plan, kind))
    if isinstance(plan, Replay):
        learning = (SAVED_PER_UPDATE + SAVED_PER_ROW * plan.batch_size) / plan.train_every
        return min(build / saved, (build + learning * plan.learning_starts) / (saved + learning))
    size = plan.minibatch_size
    if isinstance(plan, Rollouts):
        size, saved = min(size, plan.steps * rows), saved + SAVED_PER_ROLLOUT / (plan.steps * rows)
    return build / (saved + plan.epochs * (SAVED_PER_UPDATE / size + SAVED_PER_ROW))
