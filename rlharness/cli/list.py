"""`rlharness list [KIND]`"""

import inspect
import json
import sys
from collections.abc import Sequence
from typing import Any

from rlharness.cli.arguments import Parser
from rlharness.cli.dispatch import VERBS
from rlharness.core.errors import InputError, suggest


def main(arguments: Sequence[str]) -> int:
    parser = Parser("rlharness list", description=VERBS["list"])
    parser.add_argument("kind", nargs="?", help="algo, env, agent, backend, buffer or exporter")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options = parser.parse_args(arguments)

    from rlharness.config.schema import CONF, common_options
    from rlharness.core.options import document
    from rlharness.core.registry import KINDS, Registry, kind_called

    registry = Registry()
    kinds = [kind for kind in KINDS if not options.kind or kind == kind_called(options.kind)]
    if not kinds:
        raise InputError(f"{options.kind} is not a kind of plugin. {suggest(options.kind, KINDS)}")
    plugins: list[dict[str, Any]] = [
        {
            "kind": kind,
            "name": entry.plugin.name,
            "package": entry.package,
            "version": entry.version,
            "summary": inspect.cleandoc(entry.plugin.cls.__doc__ or "").partition("\n")[0],
            "options": document(entry.plugin.config(), f"{KINDS[kind].section}."),
        }
        for kind in kinds
        for entry in sorted(registry.entries, key=lambda entry: entry.plugin.name)
        if entry.kind == kind
    ]
    if options.json:
        print(json.dumps(plugins, indent=2, default=str))
    else:
        heading = "{kind}={name}  ({package} {version})  {summary}"
        sections = [
            table(heading.format_map(it | {"kind": KINDS[it["kind"]].key}), it["options"]) for it in plugins
        ]
        if "env" in kinds:
            sections.append(
                "Named environments: " + ", ".join(sorted(it.stem for it in CONF.glob("env/*.yaml")))
            )
        print("\n\n".join(sections if options.kind else [*sections, table("Every run", common_options())]))
    for package, why in registry.broken.items():
        print(f"warning: {package} failed to load: {why}", file=sys.stderr)
    return 0


def table(heading: str, options: Any) -> str:
    rows = {
        f"{it['key']}={json.dumps(it['default'], separators=(',', ':'), default=str)}": it for it in options
    }
    return "\n".join([heading, *(f"  {setting:<34} {row['help']}" for setting, row in rows.items())])
