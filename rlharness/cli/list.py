"""`rlharness list [KIND]`"""

import inspect
import json
import sys
from collections.abc import Sequence
from typing import Any

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness list", description=VERBS["list"])
    parser.add_argument(
        "kind", nargs="?", help="algo, env, agent, backend, deploy, buffer, exporter or logger"
    )
    parser.add_argument("modules", nargs="*", metavar="plugins=MODULE", help="list this module's too")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_intermixed_args(arguments)
    if "=" in (options.kind or ""):
        options.kind, options.modules = None, [options.kind, *options.modules]
    for extra in options.modules:
        if not extra.startswith("plugins="):
            parser.error(f"unrecognized arguments: {extra}")

    from rlharness.config.compose import with_named_modules
    from rlharness.config.library import Library
    from rlharness.config.schema import common_options
    from rlharness.core.kinds import KINDS, checked_kind
    from rlharness.core.options import document
    from rlharness.core.registry import Registry

    registry = with_named_modules(Registry(), options.modules)
    library = Library(registry)
    kinds = [checked_kind(options.kind)] if options.kind else list(KINDS)
    plugins: list[dict[str, Any]] = [
        {
            "kind": kind,
            "name": entry.plugin.name,
            "package": entry.package,
            "version": entry.version,
            "summary": inspect.cleandoc(entry.plugin.cls.__doc__ or "").partition("\n")[0],
            "options": document(
                entry.plugin.config(), KINDS[kind].section.format(name=entry.plugin.name) + "."
            ),
        }
        for kind in kinds
        for entry in sorted(registry.of_kind(kind), key=lambda entry: entry.plugin.name)
    ]
    if options.json:
        print(json.dumps(plugins, indent=2, default=str))
    else:
        sections = [table(heading(it, KINDS[it["kind"]].key), it["options"]) for it in plugins]
        if "env" in kinds:
            named = sorted(library.offers["env"].keys() - registry.names("env"))
            sections.append(f"Named environments: {', '.join(named)}")
        if not options.kind:
            sections += [
                f"Presets: {', '.join(library.offers['preset'])}",
                table("Every run", common_options()),
            ]
        print("\n\n".join(sections))
    for warning in (*registry.absences(), *library.clashes()):
        print(f"warning: {warning}", file=sys.stderr)
    return 0


def heading(plugin: dict[str, Any], key: str) -> str:
    source = f"{plugin['package']} {plugin['version']}".strip()
    return f"{key}={plugin['name']}  ({source})  {plugin['summary']}"


def table(heading: str, options: Any) -> str:
    rows = {
        f"{it['key']}={json.dumps(it['default'], separators=(',', ':'), default=str)}": it for it in options
    }
    return "\n".join([heading, *(f"  {setting:<34} {row['help']}" for setting, row in rows.items())])
