"""Run folders with chosen scores, made from one real run, to time and test reports with."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rlharness.config.schema import merged


class RunMaker:
    def __init__(self, real: Path, lines: int = 50) -> None:
        self.config, self.lines = yaml.safe_load((real / "config.yaml").read_text()), lines
        self.manifest, self.result = (
            json.loads((real / f"{it}.json").read_text()) for it in ("manifest", "result")
        )
        self.generator = np.random.default_rng(0)

    def make(self, folder: Path, score: float, **changes: Any) -> Path:
        """Its return rises to the score. `changes` are to the config."""
        folder.mkdir(parents=True)
        config = merged(self.config, changes)
        (folder / "config.yaml").write_text(yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False))
        (folder / "manifest.json").write_text(json.dumps(self.manifest))
        (folder / "result.json").write_text(json.dumps(merged(self.result, {"eval": {"mean": score}})))
        share = np.arange(1, self.lines + 1) / self.lines
        returns = score * np.tanh(3 * share) * self.generator.normal(1, 0.05, self.lines)
        lines = (
            {
                "step": round(it * config["total_steps"]),
                "iteration": index,
                "episodes": 4,
                "episode_return": value,
            }
            | {"episode_length": value, "loss": 1 / index, "grad_norm": 3 / index, "seconds": 10 * it}
            for index, (it, value) in enumerate(zip(share.tolist(), returns.tolist(), strict=True), 1)
        )
        (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return folder
