import subprocess
import sys
from dataclasses import dataclass, replace

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

import rlharness
from rlharness.algorithms.dqn import DQN, DQNConfig
from rlharness.core import tree
from rlharness.runs.folder import RunFolder
from support import KEEP_ALL, ROOT, TINY, TINY_REPLAY, TOY, crashed, parts_of, run_of, trainer_of

DQN_JOB = (*TINY, *TINY_REPLAY, "algo=dqn")


def transitions_by_hand(rollout, frames, n_step, gamma):
    """One step at a time, in the order in which they are complete."""
    found, (steps, rows) = [], rollout["valid"].shape
    for time in range(steps - n_step + 1):
        for row in range(rows):
            seen = tree.apply(lambda leaf, row=row: leaf[:, row], rollout)
            start, last = max(it for it in range(time + 1) if seen["is_first"][it]), time
            while last < time + n_step - 1 and not (seen["terminated"][last] or seen["truncated"][last]):
                last += 1
            views = [seen["obs"][start]] * frames + list(seen["next_obs"][start : last + 1])
            found.append(
                {
                    "frames": torch.stack(views[time - start :][:frames]),
                    "next_frames": torch.stack(views[-frames:]),
                    "reward": sum(gamma ** (it - time) * seen["reward"][it] for it in range(time, last + 1)),
                    "discount": gamma ** (last - time + 1) * ~seen["terminated"][last],
                    "action": seen["action"][time],
                    "mask": seen["action_mask"][time],
                    "next_mask": seen["next_action_mask"][last],
                }
            )
    return tree.join(found)


def frames_of(side):
    return (
        torch.cat([side["state"]["frames"], side["obs"][:, None]], 1)
        if side["state"]
        else side["obs"][:, None]
    )


@given(
    frames=st.integers(1, 4),
    n_step=st.integers(1, 5),
    rollout_steps=st.integers(1, 7),
    limit=st.sampled_from([1, 2, 6, 25]),
    size=st.sampled_from([5, 33, 1000]),
    kind=st.sampled_from(["uniform", "reservoir"]),
)
def test_the_buffer_gives_back_the_transitions_that_were_played(
    frames, n_step, rollout_steps, limit, size, kind
):
    settings = f"agent.frames={frames} algo.n_step={n_step} algo.rollout_steps={rollout_steps} algo.gamma=0.5"
    settings += f" env.max_episode_steps={limit} algo.buffer_size={size} algo.buffer={kind} env.num_envs=2"
    with parts_of(*DQN_JOB, TOY, "env.kwargs.mask=info", *settings.split()) as parts:
        rollouts = [parts.collect() for _ in range(60 // rollout_steps)]
        for rollout in rollouts:
            parts.replay.add(rollout, {"action": rollout["action"]}, torch.Generator())
        held, arrival = parts.replay.contents(), parts.replay.by_name["replay"].columns.written()["arrival"]
    wanted = transitions_by_hand(tree.join(rollouts, torch.cat), frames, n_step, 0.5)
    assert len(arrival) == min(size, len(wanted["action"]))
    got = {key: held[key] for key in ("reward", "discount", "action")}
    got |= {"frames": frames_of(held), "next_frames": frames_of(held["next"])}
    got |= {"mask": held["action_mask"], "next_mask": held["next"]["action_mask"]}
    torch.testing.assert_close(got, tree.gather(wanted, arrival.sort().values))


def test_the_agent_makes_of_a_stored_step_what_it_made_of_it_in_play():
    task = (TOY, "env.kwargs={obs:nested,mask:obs}", "env.info=[goal]", "env.max_episode_steps=5")
    with parts_of(*DQN_JOB, *task, "agent.frames=3") as parts:
        parts.prepare(rollout := parts.collect())
        stored = tree.apply(lambda leaf: leaf[None], parts.replay.contents())
        torch.testing.assert_close(parts.agent.module.unroll(stored)[0], rollout["params"].flatten(0, 1))


def test_the_next_mask_is_that_of_the_next_observation_even_at_a_time_limit():
    with parts_of(*DQN_JOB, "env=taxi", "env.max_episode_steps=3") as parts:
        rollout, taxi = parts.collect(), parts._trainer.actors.site.crew.posts[0].env.make().unwrapped
    masks = [taxi.action_mask(obs).tolist() for obs in rollout["next_obs"].flatten().tolist()]
    assert rollout["next_action_mask"].flatten(0, 1).tolist() == masks


def test_a_transition_never_reaches_into_an_episode_that_replaced_its_own():
    with parts_of(
        *DQN_JOB, "env=still", "env.max_episode_steps=99", "algo.n_step=3", "algo.gamma=1"
    ) as parts:
        parts.prepare(parts.collect())
        parts.reset()
        parts.prepare(parts.collect())
        assert parts.replay.contents()["reward"][::4][5:9].tolist() == [3, 2, 1, 3]


def test_a_checkpoint_holds_each_image_once_as_bytes():
    sizes = ("algo.buffer_size=1000", "total_steps=2500", "algo.learning_starts=9999", "agent=mlp")
    run = run_of(
        *DQN_JOB,
        TOY,
        "env.kwargs.obs=planes",
        "agent.frames=4",
        "algo.n_step=3",
        *sizes,
        "agent.hidden=[1]",
        "agent.normalize_obs=false",
    )
    images = RunFolder(run.dir).checkpoint(run.result["steps"]).stat().st_size / (2 * 36 * 36)
    assert 1000 < images < 1500  # weights, last observations and the slack of the sweep are the rest


def test_a_buffer_that_cannot_fit_is_refused_with_its_size(cli, tmp_path):
    status, _, error = cli("algo=dqn", TOY, "env.kwargs.obs=planes", "algo.buffer_size=1e10")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "a buffer of 10,000,000,000 steps of gym_toys:Toy-v0 needs 28,100.0 GB" in error


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_saving_restoring_and_loading_do_not_double_a_large_buffer():
    line = [sys.executable, "-m", "benchmarks.buffers", "peak", "0.5"]
    share = subprocess.run(line, capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert 0.9 < float(share) < 1.5


@dataclass(frozen=True)
class TwoConfig(DQNConfig):
    wins: rlharness.Choice = rlharness.plugin_option("buffer", "reservoir", help="For rewarded steps.")
    wins_size: int = rlharness.option(20, help="Its size.")


class TwoBuffers(DQN):
    """Learns from a buffer of rewarded steps too."""

    def __init__(self, config: TwoConfig, agent, task):
        super().__init__(config, agent, task)

    @staticmethod
    def plan(config):
        plan = config.plan()
        return replace(plan, buffers={**plan.buffers, "wins": (config.wins, config.wins_size)})

    def prepare(self, rollout):
        return {"action": rollout["action"], "keep": {"wins": rollout["reward"] > 0}}

    def learn(self, batch):
        assert (batch["wins"]["reward"] > 0).all()
        return super().learn(batch) | {"wins": {"error": super().learn(batch["wins"])["error"]}}


def test_an_algorithm_has_several_buffers_of_the_kinds_and_sizes_in_its_config():
    job = (*TINY, *TINY_REPLAY, TOY, "algo.wins=prioritised", "algo.wins.alpha=1", "algo.wins_size=11")
    with rlharness.build(*job, algo=TwoBuffers) as parts:
        for _ in range(4):
            parts.algorithm.learn(parts.prepare(parts.collect()))
        found = {name: (type(it).__name__, len(it)) for name, it in parts.replay.by_name.items()}
        assert found == {"replay": ("Uniform", 70), "wins": ("Prioritised", 11)}
        assert parts.algorithm.learn(parts.sample()).keys() == {"loss", "value", "grad_norm"}
        assert parts.replay.by_name["wins"].sample(99)["weight"].min() < 1

    run = rlharness.train(*job, *KEEP_ALL, algo=TwoBuffers)
    stored = yaml.safe_load((run.dir / "config.yaml").read_text())["algo"]
    assert (stored["buffer"], stored["wins"]["beta"]) == ({"name": "uniform"}, 0.4)
    copy = rlharness.resume(crashed(run, "copy", 96), algo=TwoBuffers)
    last = RunFolder(run.dir).checkpoint(run.result["steps"]).relative_to(run.dir)
    assert (copy.dir / last).read_bytes() == (run.dir / last).read_bytes()


def test_a_buffer_from_a_script_stands_in_for_a_plugin():
    class FirstComers(rlharness.Buffer):
        def place(self, arrival, generator):
            return torch.where(arrival < self.capacity, arrival, -1)

    with rlharness.build(*DQN_JOB, "algo.buffer_size=32", buffer=FirstComers) as parts:
        rollouts = [parts.collect() for _ in range(30)]
        for rollout in rollouts:
            parts.prepare(rollout)
        assert torch.equal(parts.replay.contents()["obs"], rollouts[0]["obs"].flatten(0, 1))


@pytest.mark.parametrize(("every", "updates"), [(8, 23), (0.5, 368), (2.5, 73), (100, 1)])
def test_train_every_counts_steps_of_all_environments_from_learning_starts(every, updates):
    run = run_of(*DQN_JOB, f"algo.train_every={every}")
    assert run.result["steps"] == 224
    assert rlharness.load(run.dir)._algorithm.updates == updates


@pytest.mark.parametrize("order", [(0, 2, 3), (1, 0), (0, 0)])
def test_rollouts_that_a_loop_stores_out_of_turn_are_not_joined(order):
    with parts_of(*DQN_JOB, "algo.buffer_size=999") as parts:
        rollouts = [parts.collect() for _ in range(4)]
        for index in order:
            parts.store(rollouts[index])
    played = torch.cat([rollouts[index]["obs"] for index in order]).flatten(0, 1)
    assert torch.equal(parts.replay.contents()["obs"], played)


def test_a_loop_is_told_to_store_more_before_it_samples():
    with parts_of(*DQN_JOB, "algo.rollout_steps=1", "algo.n_step=2") as parts:
        with pytest.raises(rlharness.InputError, match="still empty"):
            parts.prepare(parts.collect())
        assert parts.prepare(parts.collect())["discount"].unique().item() == pytest.approx(0.99**2)


def test_a_lost_life_ends_a_transition_and_a_row_that_waits_makes_none():
    settings = ("env=still", "env.max_episode_steps=99", "algo.n_step=3", "algo.gamma=1", "env.num_envs=1")
    with parts_of(*DQN_JOB, *settings) as parts:
        time = torch.arange(8)[:, None]
        parts.store(parts.collect() | {"life_lost": time == 1, "valid": time != 4})
    held = parts.replay.contents()
    assert (held["reward"].tolist(), held["discount"].tolist()) == ([2, 1, 2, 1, 3], [0, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"next_obs": torch.zeros(8, 4)}, "next_obs has its own meaning"),
        ({"keep": torch.ones(8, 4)}, "keep must map"),
        ({"keep": {"replay": torch.ones(8, 4, dtype=torch.bool)}}, "keep must map"),
    ],
)
def test_what_prepare_gives_is_never_dropped_in_silence(extra, words):
    with parts_of(*DQN_JOB) as parts, pytest.raises(rlharness.RunError, match=words):
        parts.replay.add(parts.collect(), extra, torch.Generator())


def test_a_run_draws_only_so_far_ahead_of_its_priorities_and_moves_beta_on():
    settings = ("algo.buffer=prioritised", "algo.buffer.draws_ahead=3", "algo.learning_starts=0")
    trainer, sizes = trainer_of(*DQN_JOB, *settings, "schedule_steps=64"), []
    buffer = trainer.learners[0].replay.by_name["replay"]
    buffer.prioritize = lambda slots, error: sizes.append(len(slots))
    trainer.iterate(), trainer.iterate()
    assert (sizes, buffer.beta) == ([3, 1, 3, 1], pytest.approx(0.7))


def test_priorities_that_are_never_set_are_an_error():
    class Mute(DQN):
        def learn(self, batch):
            return {"loss": super().learn(batch)["loss"]}

    with pytest.raises(rlharness.RunError, match="must return each row's error"):
        rlharness.train(*TINY, *TINY_REPLAY, "algo.buffer=prioritised", algo=Mute)


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ("env.num_envs=1", 512),
        ("env.num_envs=8", 64),
        ("algo.hold_noise=50", 100),
        ("algo.train_every=1e6", 128),
    ],
)
def test_a_rollout_is_by_default_long_enough_for_128_updates(settings, steps):
    assert trainer_of("algo=dqn", "preset=none", "backend.compile=false", settings).order().steps == steps
