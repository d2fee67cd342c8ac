"""All that we know of each SQL dialect. No other module tells one from another.

Operators and statistics declare their SQL for PostgreSQL, and SQLGlot translates it. A *form* is
for what SQLGlot cannot translate, or gets wrong: the dialect's own text, which goes into the query
as it stands, with SQL in place of each {name}. None in place of a form refuses what needs it.

`.ci/dialects` runs the tested dialects. The forms of the others have never been run.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlglot import Dialects

from fetchfe._errors import FetchError, unknown
from fetchfe._expr.operators.text import number_in_sql


def _calendar_by_arithmetic() -> dict[str, str]:
    """With no date functions. Years begin in March here, so that a leap day comes last."""
    days = "(FLOOR({0} / 86400) + 719468)"
    centuries = f"FLOOR((4 * {days} + 3) / 146097)"
    julian = f"({days} + FLOOR((3 * {centuries} + 3) / 4))"  # as if no leap day were ever skipped
    years = f"FLOOR((4 * {julian} + 3) / 1461)"
    since_march = f"({julian} - FLOOR(1461 * {years} / 4))"
    months = f"FLOOR((5 * {since_march} + 2) / 153)"
    year = f"FLOOR((4 * {julian} + 240) / 1461)"
    new_year = f"(FLOOR(1461 * ({year} - 1) / 4) - FLOOR((3 * FLOOR(({year} - 1) / 100) + 3) / 4))"
    return {
        "year": year,
        "month": f"({months} + CASE WHEN {since_march} < 306 THEN 3 ELSE -9 END)",
        "day": f"({since_march} - FLOOR((153 * {months} + 2) / 5) + 1)",
        "day_of_year": f"({days} - {new_year} - 305)",
    }


def _calendar(form: str, *parts: str) -> dict[str, str]:
    """From one form, with PART for the year, the month, the day and the day of the year."""
    names = ("year", "month", "day", "day_of_year")
    return {name: form.replace("PART", part) for name, part in zip(names, parts, strict=True)}


# {dx} and {dage} are measured from one of the window's own rows, so that the sums cannot cancel.
_FROM_SUMS = {
    "std": "SQRT((SUM({dx} * {dx}) - SUM({dx}) * AVG({dx})) / NULLIF(COUNT({dx}) - 1, 0))",
    "trend": "((SUM({dx}) * AVG({dage}) - SUM({dx} * {dage}))"
    " / NULLIF(SUM({dage} * {dage}) - SUM({dage}) * AVG({dage}), 0))",
}
_NO_PATTERNS: dict[str, str | None] = {"number_in": None}


@dataclass(frozen=True)
class Dialect:
    """The defaults assume the least of a database."""

    name: str
    """As SQLGlot knows it."""
    title: str
    tested: bool = False

    ignores_case: Literal["", "ascii", "all"] = "all"
    """In quoted names."""
    unquotable: str = "\0"
    """A pattern for what no quoted name can hold."""
    respelt: tuple[str, str] | None = None
    """A pattern for texts that plain quotes would change, and a form of {quoted} or {hex}."""

    holds_infinities: bool = True
    stops_at_overflow: bool = False
    extremes_skip_nulls: bool = False
    """In GREATEST and LEAST."""
    number: str = "{x}"
    boolean: str = "CAST({x} AS INTEGER)"
    numeric_key: str = "{x}"
    """A double, such that equal numbers join."""

    text: str | None = "{cast}"
    """{x} as text, where SQLGlot's {cast} will not do."""
    decoded: str = "{text}"
    """That {text}, or if {x} is bytes, the text that they spell."""
    exact: str = "{x}"
    """A text that equals only itself, whatever the collation that it came with."""
    composed: str | None = None
    """In Unicode's form NFC, or at least with each of {letters} for its 4 padded {parts}."""

    lenient_with_dates: bool = True
    """A text that is no date may give NULL, and not an error."""
    seconds: str | None = None
    """Since 1970, on the clock of a date that has no zone."""
    misread: str | None = None
    """Whether `seconds` or `instant` makes a wrong number of this cell, and no error."""
    instant: str | None = None
    """Seconds since 1970 in UTC, of a date that has a zone."""
    in_zone: str | None = None
    """Seconds since 1970 on the clock of the named {zone}."""
    zoneless: str | None = None
    """Whether the column's type lacks a zone."""
    unsure_of_zone: str | None = None
    """Whether `instant` may be wrong for this cell."""

    stop: str | None = None
    """Raises {message}, {when} a {cell} is bad. Without it, the message is cast to a number."""
    longest: float = math.inf
    """The bytes of a query that it can be relied on to take, with its default settings."""
    fence: str = ""
    """Ends a step, so that the planner does not paste its formulas into every use of them."""
    values: tuple[str, str] | None = None
    """A table of {rows}, and the name of its column number {n}."""

    operators: Mapping[str, str | None] = field(default_factory=_calendar_by_arithmetic)
    statistics: Mapping[str, str] = field(default_factory=_FROM_SUMS.copy)
    functions: Mapping[str, str] = field(default_factory=dict)
    """By SQLGlot's names for a function and for its arguments."""


def _number_in_sqlite() -> str:
    """With no regular expressions: find the first digit, trim the run, and let CAST read it."""
    first = ", ".join(f"INSTR(s || '{digit}', '{digit}')" for digit in range(10))
    found = f"SELECT s, MIN({first}) AS i FROM (SELECT ' ' || REPLACE({{0}}, '−', '-') AS s)"
    size = "LENGTH(s) + 1 - i - LENGTH(LTRIM(SUBSTR(s, i), '0123456789.,'))"
    parts = f"SUBSTR(s, 1, i - 1) AS head, NULLIF(RTRIM(SUBSTR(s, i, {size}), '.,'), '') AS run"
    number = number_in_sql("head", "run", "{text} GLOB '{shape}'", "CAST({text} AS REAL)", "*")
    return f"(SELECT {number} FROM (SELECT {parts} FROM ({found})))"


_REGEXP_EXTRACT = {"regexpsubstr": "REGEXP_EXTRACT({this}, {expression})"}

_DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    tested=True,
    ignores_case="ascii",
    extremes_skip_nulls=True,
    decoded="CASE WHEN TYPEOF({x}) = 'BLOB' THEN DECODE(CAST({text} AS BLOB))"
    " WHEN TYPEOF({x}) IN ('DOUBLE', 'FLOAT') THEN REGEXP_REPLACE({text}, '[.]0$', '')"
    " ELSE {text} END",
    exact='({x} COLLATE "binary")',
    composed="NFC_NORMALIZE({x})",
    lenient_with_dates=False,
    seconds="EPOCH(CAST({x} AS TIMESTAMP))",
    misread="CASE WHEN TYPEOF({x}) = 'VARCHAR'"  # it takes PM for a zone, and skips it
    " THEN REGEXP_MATCHES(CAST({x} AS VARCHAR), '(?i)[0-9 ][ap][.]?m([^a-z]|$)|inf|epoch') END",
    instant="EPOCH(CAST({x} AS TIMESTAMPTZ))",
    in_zone="EPOCH(CAST({x} AS TIMESTAMPTZ) AT TIME ZONE {zone})",
    zoneless="TYPEOF({x}) NOT IN ('TIMESTAMP WITH TIME ZONE', 'VARCHAR')",
    operators={},
    statistics={},
    functions=_REGEXP_EXTRACT,
)

_POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    tested=True,
    ignores_case="",
    stops_at_overflow=True,
    extremes_skip_nulls=True,
    # A cast inside the CASE would be tried on any constant, whatever its type.
    decoded="COALESCE(CONVERT_FROM(CAST(CASE WHEN PG_TYPEOF({x}) = 'bytea'::REGTYPE THEN {text} END"
    " AS BYTEA), 'UTF8'), {text})",
    exact='({x} COLLATE "C")',
    # It refuses to normalize in a single-byte encoding, which has nothing to compose.
    composed="CASE WHEN OCTET_LENGTH({x}) > LENGTH({x}) THEN NORMALIZE({x}) ELSE {x} END",
    lenient_with_dates=False,
    seconds="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP))",
    instant="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ))",
    in_zone="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ) AT TIME ZONE {zone})",
    zoneless="PG_TYPEOF({x}) IN ('timestamp'::REGTYPE, 'date'::REGTYPE)",
    fence="OFFSET 0",
    operators={},
    statistics={},
    functions={"regexpsubstr": "SUBSTRING({this} FROM {expression})"},
)

_SQLITE_SECONDS = "(STRFTIME('%s', {x}) + (STRFTIME('%f', {x}) - STRFTIME('%S', {x})))"
_SQLITE = Dialect(
    "sqlite",
    "SQLite",
    tested=True,
    ignores_case="ascii",
    number="NULLIF({x}, '')",  # it would read '' as 0
    boolean="CASE LOWER({x}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE NULLIF({x}, '') END",
    decoded="CASE WHEN TYPEOF({x}) = 'real' AND {x} = CAST({x} AS INTEGER)"
    " THEN CAST(CAST({x} AS INTEGER) AS TEXT) ELSE {text} END",
    exact="({x} COLLATE BINARY)",
    # A step for each letter, since it limits how deep calls may nest.
    composed="CASE WHEN {x} GLOB '*[' || {marks} || ']*' THEN ("
    "WITH RECURSIVE composing(done, spelt) AS (SELECT 0, {x} UNION ALL"
    " SELECT done + 1, REPLACE(spelt, RTRIM(SUBSTR({parts},"
    " 4 * done + 1, 4)), SUBSTR({letters}, done + 1, 1)) FROM composing"
    " WHERE done < LENGTH({letters}))"
    " SELECT spelt FROM composing WHERE done = LENGTH({letters})) ELSE {x} END",
    seconds=_SQLITE_SECONDS,
    # It reads 2021 as a Julian day, 10:30 as in the year 2000, and 30 February as in March.
    misread="(TYPEOF({x}) <> 'real' AND DATE({x}) IS NOT NULL"
    " AND DATE(SUBSTR({x}, 1, 10), '+0 days') IS NOT SUBSTR({x}, 1, 10))",
    instant=_SQLITE_SECONDS,
    stop="JSON_EXTRACT('0', {message} || {cell})",
    fence="LIMIT -1 OFFSET 0",
    values=("(VALUES {rows})", "column{n}"),
    operators={"number_in": _number_in_sqlite()}
    | _calendar(
        "STRFTIME('PART', CAST(FLOOR({0} / 86400) AS INTEGER) * 86400, 'unixepoch')",
        *("%Y", "%m", "%d", "%j"),
    ),
)

_SPARK = Dialect(
    "spark",
    "Spark",
    tested=True,
    # It puts a setting in place of ${name} before it parses a query, even between quotes.
    unquotable=r"\0|\$\{",
    respelt=(r"\$\{", "CAST(X'{hex}' AS STRING)"),
    extremes_skip_nulls=True,
    composed="AGGREGATE(SEQUENCE(1, LENGTH({letters})), {x}, (spelt, i) ->"
    " REPLACE(spelt, RTRIM(SUBSTR({parts}, 4 * i - 3, 4)), SUBSTR({letters}, i, 1)))",
    seconds="CAST(CAST({x} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6))",
    instant="(UNIX_MICROS(CAST({x} AS TIMESTAMP_LTZ)) / 1e6)",
    in_zone="(UNIX_MICROS(FROM_UTC_TIMESTAMP(CAST({x} AS TIMESTAMP_LTZ), {zone})) / 1e6)",
    zoneless="TYPEOF({x}) IN ('timestamp_ntz', 'date')",
    stop="RAISE_ERROR({message} || {cell})",
    operators=_calendar(
        "PART(DATE_FROM_UNIX_DATE(CAST(FLOOR({0} / 86400) AS INT)))",
        *("YEAR", "MONTH", "DAY", "DAYOFYEAR"),
    ),
    statistics={},
    # Its own returns a BIGINT, which a double may exceed.
    functions={
        "floor": "CASE WHEN ABS({this}) < 1e18 THEN DOUBLE(FLOOR({this})) ELSE {this} END",
    },
)

_MYSQL_SECONDS = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CAST({x} AS DATETIME(6))) / 1e6)"
_MYSQL = Dialect(
    "mysql",
    "MySQL",
    tested=True,
    unquotable="\0|^[\0- ]|[\U00010000-\U0010ffff]",  # it drops the blanks that begin a name
    # What a backslash means depends on the server's sql_mode.
    respelt=(r"[\\\x01-\x1f]", "_utf8mb4 X'{hex}'"),
    holds_infinities=False,
    stops_at_overflow=True,
    boolean="{x}",
    text="{x}",
    # The one binary collation that MySQL and MariaDB share. It pads with spaces: see `level`.
    exact="(CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin)",
    seconds=_MYSQL_SECONDS,
    instant=_MYSQL_SECONDS,
    # A TIMESTAMP shows the session's clock, a DATETIME looks the same, and MariaDB skips offsets.
    unsure_of_zone=f"(ABS(NULLIF(UNIX_TIMESTAMP({{x}}), 0) - {_MYSQL_SECONDS}) > 1"
    " OR CAST({x} AS CHAR) REGEXP ':.*[-+]0?[1-9]|:.*[-+]00:?[1-9]')",
    stop="EXP(710 + LENGTH(CONCAT({message}, {cell})))",  # the error quotes the expression
    longest=150_000,  # its stack overflows at some thousands of inline rows
    fence="LIMIT 18446744073709551615",
    operators=_calendar(
        "PART(DATE '1970-01-01' + INTERVAL FLOOR({0} / 86400) DAY)",
        *("YEAR", "MONTH", "DAY", "DAYOFYEAR"),
    ),
)

_CLICKHOUSE = Dialect(
    "clickhouse",
    "ClickHouse",
    tested=True,
    ignores_case="",
    boolean="{x}",
    numeric_key="({x} + 0)",  # it joins by bits, in which -0 is not 0
    composed="normalizeUTF8NFC({x})",
    lenient_with_dates=False,
    seconds="(toUnixTimestamp64Micro(toDateTime64(nullIf(toString({x}), ''), 6, 'UTC')) / 1e6)",
    instant="(toUnixTimestamp64Micro(toDateTime64({x}, 6, 'UTC')) / 1e6)",
    in_zone="(toUnixTimestamp64Micro(toDateTime64("
    "toString(toDateTime64({x}, 6, 'UTC'), {zone}), 6, 'UTC')) / 1e6)",
    stop="throwIf({when}, {message})",
    longest=262_144,
    values=("VALUES({rows})", "c{n}"),
    operators=_calendar(
        "PART(toDate32('1970-01-01') + toInt32(FLOOR({0} / 86400)))",
        *("toYear", "toMonth", "toDayOfMonth", "toDayOfYear"),
    ),
    functions={
        "regexpsubstr": "extract({this}, {expression})",
        # Its own is inexact on subnormal numbers. The function saves writing the operands thrice.
        "pow": "arrayMap((b, e) -> if(b > 0 AND b < 1e-307, exp(e * log(b)), pow(b, e)),"
        " [{this}], [{expression}])[1]",
    },
)


def _untested(name: str, **facts: object) -> Dialect:
    return replace(Dialect(name, name), **facts)  # type: ignore[arg-type]


def _plain(name: str, **facts: object) -> Dialect:
    """One whose regular expressions we do not know."""
    return _untested(name, operators=_calendar_by_arithmetic() | _NO_PATTERNS, **facts)


_HIVE_SECONDS = (
    "(86400e0 * DATEDIFF({x}, '1970-01-01') + 3600 * HOUR({x}) + 60 * MINUTE({x})"
    " + CAST(DATE_FORMAT({x}, 'ss.SSS') AS DOUBLE))"
)
_TRINO_SECONDS = (
    "(DATE_DIFF('millisecond', TIMESTAMP '1970-01-01 00:00:00', CAST({x} AS TIMESTAMP)) / 1e3)"
)
_TSQL_SECONDS = "(DATEDIFF_BIG(MICROSECOND, '19700101', CAST({x} AS DATETIME2)) / 1e6)"
_POSITION = {"strposition": "POSITION({substr} IN {this})"}

_UNTESTED = [
    replace(_SPARK, name="databricks", title="databricks", tested=False),
    _untested(
        "bigquery",
        unquotable=r"[\0\\`\n]",
        longest=1_000_000,
        composed="NORMALIZE({x})",
        seconds="(UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6)",
        instant="(UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6)",
        in_zone="(UNIX_MICROS(TIMESTAMP(DATETIME(CAST({x} AS TIMESTAMP), {zone}))) / 1e6)",
    ),
    _untested(
        "snowflake",
        ignores_case="",
        exact="COLLATE({x}, '')",
        seconds="(DATE_PART(EPOCH_MICROSECOND, CAST({x} AS TIMESTAMP_NTZ)) / CAST(1e6 AS DOUBLE))",
        instant="(DATE_PART(EPOCH_MICROSECOND, CAST({x} AS TIMESTAMP_TZ)) / CAST(1e6 AS DOUBLE))",
    ),
    _untested(
        "redshift",
        seconds="(DATEDIFF(MICROSECOND, '1970-01-01', CAST({x} AS TIMESTAMP)) / 1e6::FLOAT)",
    ),
    _untested(
        "oracle",
        ignores_case="",
        unquotable='[\0"]',
        holds_infinities=False,
        text="TO_CHAR({x})",  # SQLGlot casts to a CLOB, which cannot be compared
        seconds="((TRUNC(CAST({x} AS TIMESTAMP)) - DATE '1970-01-01') * 86400"
        " + TO_NUMBER(TO_CHAR(CAST({x} AS TIMESTAMP), 'SSSSSFF6')) / 1e6)",
    ),
    *(
        _untested(
            name,
            composed="NORMALIZE({x})",
            seconds=_TRINO_SECONDS,
            instant="TO_UNIXTIME({x})",
            functions=_REGEXP_EXTRACT,
        )
        for name in ("athena", "dune", "presto", "trino")
    ),
    *(
        _plain(name, seconds=_HIVE_SECONDS, unquotable=_SPARK.unquotable, respelt=_SPARK.respelt)
        for name in ("hive", "spark2")
    ),
    *(
        _plain(name, ignores_case="", seconds=_POSTGRES.seconds, instant=_POSTGRES.instant)
        for name in ("materialize", "risingwave")
    ),
    _plain("doris", seconds=_MYSQL_SECONDS),
    _plain("starrocks", seconds=_MYSQL_SECONDS.replace("(6)", "")),
    _plain(
        "tsql",
        respelt=(r"[^\0-\x7f]", "N{quoted}"),
        holds_infinities=False,
        text="CAST({x} AS NVARCHAR(MAX))",
        exact="({x} COLLATE Latin1_General_100_BIN2)",
        seconds=_TSQL_SECONDS,
    ),
    _plain(
        "fabric",
        holds_infinities=False,
        exact="({x} COLLATE Latin1_General_100_BIN2_UTF8)",
        seconds=_TSQL_SECONDS.replace("DATETIME2", "DATETIME2(6)"),
    ),
    _plain(
        "exasol",
        ignores_case="",
        holds_infinities=False,
        seconds="SECONDS_BETWEEN(CAST({x} AS TIMESTAMP), TIMESTAMP '1970-01-01 00:00:00')",
    ),
    _plain("teradata", holds_infinities=False, text=None),  # its mode decides if case counts
]

_KNOWN = {each.name: each for each in (_DUCKDB, _POSTGRES, _SQLITE, _SPARK, _MYSQL, _CLICKHOUSE)}
_KNOWN |= {"mariadb": replace(_MYSQL, title="MariaDB", longest=math.inf)}
_KNOWN |= {each.name: each for each in _UNTESTED}
_NOT_SQL = {"dax", "prql", "tableau"}


def dialect_named(name: str) -> Dialect:
    name = str(name)
    if name in _NOT_SQL:
        raise FetchError(f"SQLGlot cannot write a query in {name}, which is not a dialect of SQL.")
    others = [each.value for each in Dialects if each.value and each.value not in _NOT_SQL]
    names = dict.fromkeys([*_KNOWN, *others])
    if name not in names:
        raise unknown("dialect", name, names)
    return _KNOWN.get(name) or _plain(name, functions=_POSITION)
