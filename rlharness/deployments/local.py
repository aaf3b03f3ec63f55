import logging

from rlharness.core.deployment import Deployment, DeploymentConfig

log = logging.getLogger(__name__)


class Local(Deployment):
    """The actors take turns in the learner's process, with its own weights."""

    def __init__(self, config: DeploymentConfig) -> None:
        super().__init__(config)
        if (config.workers or 1) > 1:
            log.warning("warning: deploy=local has no workers. For %s, use deploy=processes.", config.workers)

    @staticmethod
    def worker_count(config: DeploymentConfig, actors: int) -> int:
        return 0
