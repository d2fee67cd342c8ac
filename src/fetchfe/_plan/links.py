from typing import Any


def columns(contents: Any) -> Any:
    return contents.linked_fields
