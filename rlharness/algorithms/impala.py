"""IMPALA (Espeholt et al., 2018): A2C on rollouts of a slightly older policy, corrected by V-trace."""

from dataclasses import dataclass, replace

from rlharness.algorithms.a2c import A2C, A2CConfig
from rlharness.core.algorithm import Rollouts
from rlharness.core.options import option
from rlharness.core.tree import Batch


@dataclass(frozen=True)
class IMPALAConfig(A2CConfig):
    lag: int = option(
        1, at_least=0, at_most=64, help="Updates between collecting a rollout and learning from it."
    )
    rho_clip: float = option(1.0, above=0, help="Largest importance weight of a step's own error.")
    trace_clip: float = option(1.0, above=0, help="Largest importance weight that passes later errors back.")


class IMPALA(A2C):
    """Actor-critic with V-trace. Its actors collect while it learns."""

    @staticmethod
    def plan(config: IMPALAConfig) -> Rollouts:  # type: ignore[override]
        return replace(A2C.plan(config), lag=config.lag)

    def prepare(self, rollout: Batch) -> Batch:
        head, action = self.agent.head, rollout["action"]
        ratio = (
            head.log_prob(self.agent.unroll(rollout), action) - head.log_prob(rollout["params"], action)
        ).exp()
        weights = ratio.clamp(max=self.config.rho_clip), ratio.clamp(max=self.config.trace_clip)
        return {"action": action, **self.baseline(self.agent, rollout, weights)}
