"""An older plan's spans."""

from typing import Any


def migrate(body: dict[str, Any]) -> dict[str, Any]:
    return body
