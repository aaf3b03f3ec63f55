"""pyproject.toml names this module as an entry point, and rlharness calls the hooks at its end."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import rlharness

RLHARNESS_API = 1


@dataclass(frozen=True)
class ExampleConfig(rlharness.DeploymentConfig):
    report: bool = rlharness.option(True, help="Say at the end how many bytes the workers were sent.")


class ExampleDeployment(rlharness.Deployment):
    """Counts what a network would carry, with the actors in this process.

    To run them elsewhere, have `start` put each host in a worker, and `send` and `receive` carry the bytes.
    """

    sent = 0

    def send(self, messages: Sequence[bytes]) -> None:
        self.sent += sum(map(len, messages))
        super().send(messages)

    def close(self) -> None:
        if self.config.report:
            print(f"The workers were sent {self.sent:,} bytes.", file=sys.stderr)
        super().close()


@rlharness.hookimpl
def rlharness_deployments() -> list[rlharness.Plugin]:
    return [rlharness.Plugin("example", ExampleConfig, ExampleDeployment)]
