"""`rlharness inspect FILE`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.terminal import show

if TYPE_CHECKING:
    from rlharness.core.card import Card, Port


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness inspect", description=VERBS["inspect"])
    parser.add_argument("file", type=Path, help="a model file, or a run folder")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args(arguments)

    import msgspec

    from rlharness.serving.files import model_file, opening, read_card
    from rlharness.serving.snippet import snippet

    card = read_card(path := model_file(options.file.expanduser()))
    with opening(path):
        code = snippet(card, path)
    if options.json:
        print(json.dumps({"file": str(path)} | msgspec.to_builtins(card) | {"snippet": code}, indent=2))
    else:
        sides = {"Inputs": card.inputs, "Outputs": card.outputs}
        tables = [line for side, ports in sides.items() for line in ("", side, *table(ports))]
        show([*origin(card), *tables, "", "To call it", *(f"  {line}".rstrip() for line in code.split("\n"))])
    return 0


def origin(card: "Card") -> list[str]:
    rows = {
        "Made by": f"rlharness, format {card.format}" if card.format else "another program",
        "Trained": f"{card.algo} on {card.env}, seed {card.seed}" if card.is_of_an_agent else "",
        "Plays": ", ".join(card.players),
        "Step": "" if card.step is None else f"{card.step:,}",
        "Fingerprint": card.fingerprint,
        "Weights": card.weights,
        "Needs wrappers": ", ".join(map(json.dumps, card.wrappers)),
    }
    return [f"{label:<16}{text}" for label, text in rows.items() if text]


def table(ports: Sequence["Port"]) -> list[str]:
    names, forms = (max((len(getattr(port, key)) for port in ports), default=0) for key in ("name", "form"))
    return [f"  {port.name:<{names}}  {port.form:<{forms}}  {note(port)}".rstrip() for port in ports]


def note(port: "Port") -> str:
    low, high = (
        ", ".join(f"{it:.4g}" if isinstance(it, float) else str(it) for it in side[:6])
        + ", ..." * (len(side) > 6)
        for side in (port.low, port.high)
    )
    space = f" {port.space} from [{low}] to [{high}]." if port.space else ""
    return f"{port.about}{space}" + f" Standard {port.noise}." * bool(port.noise)
