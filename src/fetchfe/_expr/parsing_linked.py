"""Reading the parts of a formula that name a linked table."""

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.linked import Linked, keys_text
from fetchfe._expr.printing import column
from fetchfe._expr.tokens import Tokens
from fetchfe._history.query import Filter, Query
from fetchfe._history.schema import HISTORY, Attribute, Schema, Table
from fetchfe._history.statistics import Statistic
from fetchfe._history.windows import Window

Reference = tuple[str, ...]  # a column, after the name of its lookup if it has one


def looked_up(tokens: Tokens, schema: Schema, name: str) -> Linked:
    """After the lookup's name, as in `drivers.dob`."""
    table = schema.table(name)
    if schema.chain(table):
        raise FetchError(f"A row can have many {name}, so take a statistic, such as their mean.")
    tokens.expect(".")
    return Linked(Query(table, column=_attribute(schema, table, (tokens.name(),))))


def aggregate(tokens: Tokens, schema: Schema, statistic: Statistic) -> Linked:
    """After the statistic's name, as in `mean(orders.amount, where status = "paid", last=5)`."""
    tokens.expect("(")
    name, subject = tokens.name(), None
    if tokens.take(".") and not tokens.take("*"):
        subject = _reference(tokens)
    by, where, window = None, None, None
    while tokens.take(","):
        word = tokens.name()
        if word == "where" and where is None:
            tested = _reference(tokens)
            tokens.expect("==" if tokens.peek() == "==" else "=")
            where = tested, tokens.literal()
        elif word == "by" and by is None and name == HISTORY and tokens.take("="):
            by = _keys(tokens)
        elif word == statistic.window and window is None and tokens.take("="):
            window = Window.read(tokens.literal())
        else:
            raise FetchError(
                f"{statistic.name} takes {'by=, ' * (name == HISTORY)}where and "
                f"{statistic.window}=, once each, not {word!r}."
            )
    tokens.expect(")")
    table = _history(schema, by) if name == HISTORY else schema.table(name)
    if table.lookup:
        raise FetchError(f"{name} is a lookup, which has one row a key, so it has no statistics.")
    read = _attribute(schema, table, subject) if subject else None
    kept = Filter(_attribute(schema, table, where[0]), where[1]) if where else None
    return Linked(Query(table, statistic, read, kept, window))


def _reference(tokens: Tokens) -> Reference:
    first = tokens.name()
    return (first, tokens.name()) if tokens.take(".") else (first,)


def _attribute(schema: Schema, table: Table, reference: Reference) -> Attribute:
    known = {
        (each.table, each.field.label)[each.table == table.name :]: each
        for each in schema.attributes(table)
        if not table.lookup or each.table == table.name
    }
    if reference not in known:
        error = unknown(f"column of {table.name}", ".".join(reference), list(map(".".join, known)))
        if table.name == HISTORY and table.target is None:
            raise FetchError(f"{error} To read earlier targets, set horizon.")
        raise error
    return known[reference]


def _keys(tokens: Tokens) -> str:
    """In the form of `keys_text`."""
    if not tokens.take("("):
        return column(tokens.name())
    if tokens.take(")"):
        return "()"
    parts = [column(tokens.name())]
    while (mark := tokens.peek()) in (",", "=") and tokens.take(mark):
        parts += [", " if mark == "," else " = ", column(tokens.name())]
    tokens.expect(")")
    return parts[0] if len(parts) == 1 else f"({''.join(parts)})"


def _history(schema: Schema, by: str | None) -> Table:
    schema.table(HISTORY)
    tables = {keys_text(table): table for table in schema.tables if table.name == HISTORY}
    if by is None and len(tables) > 1:
        raise FetchError(f"Say by which key, as in by={next(iter(tables))}.")
    if by is not None and by not in tables:
        raise unknown("key of history", by, tables)
    return tables[by or next(iter(tables))]
