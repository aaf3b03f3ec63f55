"""An agent as a subject of export. Its trials come from what evaluation really sent to the environment.

A comparison with the module that was exported would pass even if that lacked a normaliser or a clip.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlharness.core import tree
from rlharness.core.algorithm import Algorithm
from rlharness.core.errors import InputError, suggest
from rlharness.core.exporter import Graph
from rlharness.core.tree import Batch
from rlharness.export.describe import describe
from rlharness.export.policy import PartPolicy, Policy, SampledPolicy
from rlharness.export.publish import Subject
from rlharness.export.trials import Step, Trial, batched


def policy_for(algorithm: Algorithm, part: str, stochastic: bool) -> Policy:
    if part == Policy.stem:
        return (SampledPolicy if stochastic else Policy)(algorithm.agent)
    if part not in (parts := algorithm.parts()):
        name = type(algorithm).__name__
        raise InputError(f"{name} has no part {part}. {suggest(part, [Policy.stem, *parts])}")
    if stochastic:
        raise InputError(f"only the policy can be stochastic, not the {part}.")
    return PartPolicy(algorithm.agent, part, parts[part])


def subject_of(
    policy: Policy, records: Mapping[str, Sequence[Batch]], batch_size: int | None, origin: Mapping[str, Any]
) -> Subject:
    """`records` holds runs of steps by label. The first is one step, on usual observations."""
    generator = torch.Generator().manual_seed(0)

    def step_of(record: Batch) -> Step:
        given = policy.given(record, generator)
        sides = given, policy.wanted(record | given)
        return Step(*({name: leaf.numpy() for name, leaf in tree.named(side).items()} for side in sides))

    with torch.no_grad():
        policy.shape_after(next(iter(records.values()))[0])
        recordings = [Trial(label, list(map(step_of, steps))) for label, steps in records.items()]

    def trials() -> Iterator[Trial]:
        return (trial for recording in recordings for trial in batched(recording, batch_size))

    # Two rows, because a tracer takes a batch axis of one to be fixed.
    usual = recordings[0].steps[0]
    example = usual.take(np.arange(batch_size or 2) % usual.rows)
    card = describe(policy, example, batch_size, origin)
    return Subject(Graph(policy, tuple(map(torch.tensor, example.inputs.values())), card), trials)
