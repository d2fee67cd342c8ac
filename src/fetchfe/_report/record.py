"""A plan's record of how it was made, as labelled lines."""

from typing import Any

import msgspec

from fetchfe._plan.contents import Contents, Question
from fetchfe._report import wording

# Digests, a value derived from the model, and what has a line of its own.
_UNLISTED = {"groups", "sample_weight", "model_family", "required", "question"}


def record_lines(contents: Contents) -> dict[str, str]:
    """Empty for a plan that is older than such records."""
    if (record := contents.record) is None:
        return {}
    refitted, options = wording.is_refitted(contents), record.options
    lines = {
        "Question": contents.question and _in_words(contents.question),
        "Links": " ".join(contents.schema.lines()),
        "Refitted by" if refitted else "Made by": record.version and f"fetchfe {record.version}",
        "Seed": record.seed is not None and str(record.seed),
        "Options": ", ".join(
            f"{name}={_spelt(value)}"
            for name, value in options.items()
            if name not in _UNLISTED and value not in (None, {}, []) and value is not False
        ),
        "Required": "; ".join(record.required),
        "Edits": "; ".join(record.edits),
        "Excluded columns": ", ".join(map(str, record.excluded)),
        "Protected columns": ", ".join(map(str, record.protected)),
        "Fingerprint of the data": record.fingerprint,
        "Fingerprint of the searched data": record.searched_fingerprint if refitted else None,
        "Fingerprint of the groups": options.get("groups"),
        "Fingerprint of the weights": options.get("sample_weight"),
        **{f"Fingerprint of the table {n}": d for n, d in record.table_fingerprints.items()},
    }
    return {label: str(text) for label, text in lines.items() if text}


def record_in_brief(contents: Contents) -> str:
    """For the end of a fit, whose options the user has just typed."""
    if (record := contents.record) is None:
        return ""
    text = f"fetchfe {record.version}, seed {record.seed}, data {record.fingerprint!s:.12}"
    if record.excluded:
        text += f", excluded {wording.first_few(list(map(str, record.excluded)))}"
    return f"Recorded: {text}."


def _in_words(question: Question) -> str:
    who = " and ".join(map(str, question.per))
    text = f"{question.question}, per {who}, within {question.within}, every {question.every}"
    return f"{text}, where {question.where}" if question.where else text


def _spelt(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
