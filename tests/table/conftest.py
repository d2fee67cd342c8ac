import pytest

from fetchfe._table.frame import Frame
from fetchfe._table.infer import infer_fields
from fetchfe._table.values import Keys


@pytest.fixture
def field_of(as_table):
    """The field inferred for a column called `c`."""
    return lambda cells, **options: infer_fields(Frame(as_table({"c": cells}), ["c"]), **options)[0]


@pytest.fixture
def read(as_table):
    """A column's values under a field, with None for missing, checked against single cells."""

    def plain(values):
        if isinstance(values, Keys):
            return [values.levels[code] if code >= 0 else None for code in values.codes]
        return [None if value != value else value for value in values.tolist()]

    def read(field, cells):
        values = plain(Frame(as_table({"c": cells}), ["c"]).read([field])["c"])
        assert values == [plain(field.read_cell(cell))[0] for cell in cells]
        return values

    return read
