"""How a server is set up. Each worker gets a copy."""

from dataclasses import dataclass, field
from pathlib import Path

TOKEN_VARIABLE = "RLHARNESS_TOKEN"


@dataclass(frozen=True)
class Settings:
    models: tuple[tuple[str, Path], ...]  # each name, which may be left empty, and path
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    threads: int = 1
    token: str | None = field(default=None, repr=False)
    no_auth: bool = False
    max_body: int = 16  # MiB
    max_batch: int = 4096

    @property
    def max_bytes(self) -> int:
        return self.max_body * 2**20
