"""`rlharness new-plugin KIND NAME [--dir DIR]`"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.cli.terminal import show
from rlharness.core.errors import InputError


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness new-plugin", description=VERBS["new-plugin"])
    parser.add_argument("kind", help="algo, env, agent, backend, buffer, exporter or logger")
    parser.add_argument("name", help="what users will type, as in algo=NAME")
    parser.add_argument("--dir", type=Path, help="the package's folder. By default rlharness-KIND-NAME")
    options = parser.parse_args(arguments)

    from rlharness.config.library import Library
    from rlharness.core.kinds import checked_kind, checked_name
    from rlharness.core.registry import Registry
    from rlharness.scaffold.package import Scaffold

    scaffold = Scaffold(checked_kind(options.kind), checked_name(options.name))
    for name, (source, *_) in Library(Registry()).offers.get(scaffold.kind, {}).items():
        if name.casefold() == scaffold.name.casefold():
            raise InputError(f"{source} offers {scaffold.kind}={name} already. Choose another name.")
    scaffold.write(folder := (options.dir or Path(scaffold.project)).expanduser())
    place = str(folder) if folder.is_absolute() else f"./{folder}"
    steps = (
        f"pip install -e {shlex.quote(place)}",
        f"rlharness check {scaffold.choice}",
        f"rlharness {scaffold.use}",
    )
    show(
        [
            f"Wrote {folder / scaffold.module / '__init__.py'}, and a package around it. Next:",
            *(f"  {it}" for it in steps),
        ]
    )
    return 0
