"""An older plan's reading."""

from typing import Any


def migrate(body: dict[str, Any]) -> dict[str, Any]:
    return body
