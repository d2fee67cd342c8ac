from fetchfe._expr.parsing import parse
from fetchfe._search.finalists import shortlisted
from fetchfe._search.memory import Memory
from fetchfe._table.values import Kind


def table(*texts):
    return tuple(parse(text, dict.fromkeys("abc", Kind.NUMBER)) for text in texts)


def test_the_strongest_columns_are_offered_alone_before_the_rivals():
    found, rival = table("a", "b", "c", "a * b", "a + b"), table("a", "a / c")
    importance = dict(zip(found, [0.01, 0.2, 0.0, 0.1, 0.7], strict=True))
    assert list(shortlisted(Memory(found, shortlist={rival: 0.5}), importance, timed=True)) == [
        table("a", "b", "c", "a + b", "a * b"),
        table("b", "a + b"),
        table("a + b"),
        rival,
    ]
