"""Which policy plays which players of a game."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from rlharness.core.errors import InputError


def policies_of(wish: Any, players: Sequence[str], forms: Sequence[Any]) -> dict[str, list[int]]:
    """The places of each policy's players, by a name that suits a folder. `forms` are their spaces."""
    if isinstance(wish, Mapping):
        named = listed(wish, players)
    else:
        firsts = [place if wish == "player" else forms.index(form) for place, form in enumerate(forms)]
        groups = [
            [place for place, it in enumerate(firsts) if it == first] for first in dict.fromkeys(firsts)
        ]
        stems = [stem_of([players[place] for place in group]) for group in groups]
        named = [
            (stem if stem and stems.count(stem) == 1 else players[group[0]], group)
            for stem, group in zip(stems, groups, strict=True)
        ]
    policies = {folder_name(name): group for name, group in named}
    counts = Counter(folder_name(name).casefold() for name, _ in named)
    if clashing := [name for name, _ in named if counts[folder_name(name).casefold()] > 1]:
        raise InputError(
            f"the policies {', '.join(clashing)} would share a folder. Give them other "
            "names, as in env.policies={first:PLAYER,second:PLAYER}."
        )
    for name, (first, *others) in policies.items():
        for other in (place for place in others if forms[place] != forms[first]):
            raise InputError(
                f"{players[first]} and {players[other]} differ in their spaces, so {name} cannot play both."
            )
    return policies


def folder_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:64] or "_"


def stem_of(players: Sequence[str]) -> str:
    """`red`, for red_0 and red_1. Empty for one player, or for names that differ in more than a number."""
    stems = {re.sub(r"[\W_]*\d+$", "", player) for player in players}
    return stems.pop() if len(stems) == 1 < len(players) else ""


def listed(wish: Mapping[Any, Any], players: Sequence[str]) -> list[tuple[str, list[int]]]:
    named = []
    for name, given in wish.items():
        patterns = list(map(str, given if isinstance(given, list | tuple) else [given]))
        found = [[n for n, it in enumerate(players) if it == one or fnmatchcase(it, one)] for one in patterns]
        if not (found and all(found)):
            raise InputError(
                f"env.policies.{name} names no player in {given}. They are {', '.join(players)}."
            )
        named.append((str(name), sorted({place for places in found for place in places})))
    for place, player in enumerate(players):
        if (count := sum(place in group for _, group in named)) != 1:
            raise InputError(f"env.policies must give {player} one policy, but gives it {count}.")
    return sorted(named, key=lambda it: it[1])
