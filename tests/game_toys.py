"""A PettingZoo game as users write one. Tests name it as env=pettingzoo env.id=game_toys."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

LENGTH = 6
# Each player's steps. The guest comes late, red_1 is terminated early, and the ghost never comes.
STAYS = {"red_0": range(LENGTH), "red_1": range(2), "pilot": range(LENGTH), "guest": range(3, 5), "ghost": ()}


class Party(ParallelEnv):
    """Each player is shown a card, and is paid for naming it. One other card is masked."""

    metadata = {"name": "party", "render_modes": ["rgb_array"]}
    max_cycles = LENGTH

    def __init__(self, players=("red_0", "red_1", "pilot", "guest"), fault=None):
        self.possible_agents, self.fault, self.render_mode = list(players), fault, None

    def observation_space(self, player):
        if player == "pilot":
            return spaces.Dict(card=spaces.Box(0, 2, (1,)), time=spaces.Discrete(LENGTH + 1))
        return spaces.Discrete(3, start=10) if player.startswith("red") else spaces.Box(1, 3, (2,))

    def action_space(self, player):
        return (
            spaces.Box(0, 2, (1,)) if player == "pilot" and self.fault != "discrete" else spaces.Discrete(3)
        )

    def reset(self, seed=None, options=None):
        self.generator, self.time = np.random.default_rng(None if self.fault == "unseeded" else seed), 0
        self.agents = []
        return self.deal()

    def deal(self):
        before, self.agents = self.agents, [it for it in self.possible_agents if self.time in STAYS[it]]
        self.cards = {
            player: int(self.generator.integers(3)) for player in dict.fromkeys(before + self.agents)
        }
        infos = {it: {"action_mask": np.arange(3) != (card + 1) % 3} for it, card in self.cards.items()}
        return {player: self.shown(player, card) for player, card in self.cards.items()}, infos | {
            "pilot": {}
        }

    def shown(self, player, card):
        if player == "pilot":
            return {"card": np.array([card], np.float32), "time": self.time}
        return 10 + card if player.startswith("red") else np.full(2, card + 1, np.float32)

    def step(self, actions):
        assert list(actions) == self.agents
        for player, action in actions.items():
            assert self.action_space(player).contains(action)
            assert player == "pilot" or action != (self.cards[player] + 1) % 3, "a masked action was taken"
        rewards = {it: 1 - min(1, abs(np.sum(action) - self.cards[it])) for it, action in actions.items()}
        rewards = {"index": dict(enumerate(rewards.values())), "sum": 1.0}.get(self.fault, rewards)
        self.time += 1
        obs, infos = self.deal()
        if self.fault == "stranger":
            self.agents.append("nobody")
        terminated = {player: player == "red_1" and player not in self.agents for player in actions}
        truncated = dict.fromkeys(actions, self.time == LENGTH)  # the guest leaves without a flag
        return obs, rewards, terminated, truncated, infos

    def state(self):
        return np.array([self.time, *(self.cards.get(player, -1) for player in self.possible_agents)])

    def render(self):
        return np.full((8, 8, 3), 40 * self.time, np.uint8) if self.render_mode == "rgb_array" else None


class SavingParty(Party):
    """Its generator has no seed, so only its own state can restore it."""

    def __init__(self):
        super().__init__(fault="unseeded")

    def state_dict(self):
        return {"values": (self.time, self.agents, self.cards), "bits": self.generator.bit_generator.state}

    def load_state_dict(self, state):
        self.time, self.agents, self.cards = state["values"]
        self.generator.bit_generator.state = state["bits"]


parallel_env = Party
