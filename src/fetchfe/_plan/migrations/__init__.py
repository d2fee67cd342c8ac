"""Bringing the JSON of an older plan to today's version."""

from typing import Any

import msgspec

from fetchfe._plan.migrations import reading, spans


def migrated(plan: bytes) -> bytes:
    """From version 1 or 2. Version 2 only added optional parts, so both take the same steps."""
    body = msgspec.json.decode(plan, type=dict[str, Any])
    try:
        for step in (reading.migrate, spans.migrate):
            body = step(body)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"a part of it has the wrong shape ({error})") from None
    return msgspec.json.encode(body)
