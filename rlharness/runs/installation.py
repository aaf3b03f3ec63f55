"""The installed packages."""

import functools
import json
import re
from importlib import metadata
from typing import NamedTuple


class Package(NamedTuple):
    version: str
    url: str | None  # None for a package from an index


@functools.cache
def installed() -> dict[str, Package]:
    found: dict[str, Package] = {}
    for distribution in metadata.distributions():
        fields = distribution.metadata
        if "Name" in fields:  # a broken install has none
            found.setdefault(canonical(fields["Name"]), Package(fields["Version"], origin(distribution)))
    return dict(sorted(found.items()))


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def origin(distribution: metadata.Distribution) -> str | None:
    """From the direct_url.json of PEP 610, which holds no credentials."""
    direct = json.loads(distribution.read_text("direct_url.json") or "{}")
    # conda's packages name the folder that they were built in.
    if not direct or (distribution.read_text("INSTALLER") or "").strip() == "conda":
        return None
    url = direct["url"]
    if vcs := direct.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"{url}#subdirectory={direct['subdirectory']}" if "subdirectory" in direct else url


def requirements(packages: dict[str, Package], python: str) -> str:
    lines = [f"# Python {python}. Install with: pip install --no-deps -r requirements.txt"]
    for name, package in packages.items():
        lines.append(
            f"{name} @ {package.url}  # {package.version}" if package.url else f"{name}=={package.version}"
        )
    return "\n".join(lines) + "\n"
