"""The live components of a config."""

import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rlharness.config.exports import Exports
from rlharness.config.schema import Config
from rlharness.config.settle import settle
from rlharness.core.algorithm import Replay
from rlharness.core.backend import Backend
from rlharness.core.deployment import Deployment
from rlharness.core.errors import ReplayError
from rlharness.core.kinds import OWN
from rlharness.core.streams import preserved_globals
from rlharness.export import checksums
from rlharness.export.describe import origin_of
from rlharness.export.reference import reference_of
from rlharness.runs import checkpoints, state
from rlharness.runs.comparison import differing_parts
from rlharness.runs.folder import RunFolder
from rlharness.runs.manifest import describe_setup
from rlharness.runs.weights import Weights
from rlharness.training.assembly import build_evaluator, build_trainer
from rlharness.training.components import build_backend, build_deployment
from rlharness.training.exporting import export_agent

log = logging.getLogger(__name__)


class Experiment:
    """Owns the live components, so that it can let go of them before it builds new ones."""

    def __init__(
        self, config: Config, backend: Backend, deployment: Deployment, mode: str, initial: Sequence[Weights]
    ) -> None:
        self.config, self.backend, self.deployment, self.initial = config, backend, deployment, initial
        self.trainer = build_trainer(config, backend, deployment, initial)
        is_steered = any(config.run.actor.epsilon + config.run.actor.greedy)
        if is_steered and not isinstance(self.trainer.plan, Replay):
            why = "takes each action to be its policy's own, so actor.epsilon and actor.greedy bias it"
            log.warning("warning: algo=%s %s.", config.algo.name, why)
        if config.agent.name == OWN:  # it may have come with weights that the seed does not give
            self.initial = [Weights.of(learner.algorithm) for learner in self.trainer.learners]
        self.tasks = self.trainer.actors.tasks
        self.subject = f"{config.algo.name} for {self.tasks[0].name}, seed {config.run.seed}"
        self.title = f"{self.subject}, on {backend.device} ({mode}){staff(config)}"
        try:
            self.evaluator = build_evaluator(config, self.tasks)
        except BaseException:
            self.close()
            raise

    @classmethod
    @contextmanager
    def of(cls, config: Config, stored: RunFolder | None = None) -> Iterator["Experiment"]:
        """Bad input raises InputError. Torch's settings and the global generators are put back after."""
        config, mode = settle(config)
        backend, initial = build_backend(config), initial_weights(config, stored)
        with (
            preserved_globals(),
            backend.activated(),
            closing(build_deployment(config)) as deployment,
            closing(cls(config, backend, deployment, mode, initial)) as experiment,
        ):
            yield experiment

    def setup(self) -> dict[str, Any]:
        plugins = [choice.entry for choice in self.config.plugins]
        setup = describe_setup(plugins, self.trainer.actors.site.sources, self.backend)
        return {"config": self.config.digests()} | setup

    def try_restore(self, checkpoint: Path) -> None:
        """Raises ReplayError unless one more iteration gives the same bits live and from the checkpoint."""
        self.trainer.iterate()
        live = self.trainer.fingerprints()
        self.close()
        gc.collect()  # steps refer to their owners, so only this frees the old components
        self.trainer = build_trainer(self.config, self.backend, self.deployment)
        state.adopt(self.trainer, checkpoints.load(checkpoint, self.backend.device))
        self.trainer.iterate()
        if parts := differing_parts(live, self.trainer.fingerprints()):
            raise ReplayError(
                f"after a restore, the next iteration differs in {', '.join(parts)}. The environment or a "
                "plugin holds state that is not saved, or does not repeat itself. `rlharness check` names it."
            )

    def model_folders(self, export: Path) -> list[Path]:
        return [export / task.policy for task in self.tasks]

    def evaluate_and_export(
        self, weights: Sequence[state.State], step: int, fingerprint: str, exports: Exports, export: Path
    ) -> tuple[Any, Any]:
        """The score of the algorithms' states, and the check of each model file."""
        evaluation, checks = self.evaluator.evaluate(weights), dict[str, Any]()
        origin = origin_of(self.config.to_plain()) | {"step": step, "fingerprint": fingerprint}
        each = zip(self.evaluator.algorithms, evaluation.samples, self.model_folders(export), strict=True)
        for algorithm, sample, folder in each:
            outcome = export_agent(algorithm, sample, exports, origin, folder)
            for stale in exports.targets(folder, "policy").keys() - outcome.files:  # from an earlier try
                stale.unlink(missing_ok=True)
                reference_of(stale).unlink(missing_ok=True)
            checksums.add(folder, outcome.files + outcome.references)
            checks |= outcome.checks
        return evaluation.score, checks

    def close(self) -> None:
        if hasattr(self, "trainer"):
            self.trainer.close()
            del self.trainer


def staff(config: Config) -> str:
    actors, workers = config.run.actors, config.worker_count
    where = f" in {workers} worker{'s' * (workers > 1)} ({config.deploy.name})" if workers else ""
    return f", with {actors} actor{'s' * (actors > 1)}{where}" if actors > 1 or workers else ""


def initial_weights(config: Config, stored: RunFolder | None = None) -> list[Weights]:
    """A stored run has its own copy, so it does not depend on the run that it started from."""
    if stored and (config.run.init_from is not None or config.agent.name == OWN):
        return Weights.read(stored.initial)
    return [] if config.run.init_from is None else Weights.read(Path(config.run.init_from))
