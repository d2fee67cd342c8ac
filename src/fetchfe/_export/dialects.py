"""All that we know of each SQL dialect. No other module tells one from another.

`.ci/dialects` runs the tested dialects. The forms of the others follow their makers' manuals, and
have never been run.
"""

import math
from dataclasses import replace

from sqlglot import Dialects

from fetchfe._errors import FetchError, unknown
from fetchfe._export.sql_forms import Dialect
from fetchfe._expr.operators.text import first_number_sql


def _calendar(form: str, *parts: str) -> dict[str, str]:
    """From one form, with PART for the year, the month, the day and the day of the year."""
    names = ("year", "month", "day", "day_of_year")
    return {name: form.replace("PART", part) for name, part in zip(names, parts, strict=True)}


def _number_in_sqlite() -> str:
    """With no regular expressions: find the first digit, trim the run, and let CAST read it."""
    first = ", ".join(f"INSTR(s || '{digit}', '{digit}')" for digit in range(10))
    found = f"SELECT s, MIN({first}) AS i FROM (SELECT ' ' || {{0}} AS s)"
    size = "LENGTH(s) + 1 - i - LENGTH(LTRIM(SUBSTR(s, i), '0123456789.,'))"
    parts = f"s, SUBSTR(s, 1, i - 1) AS head, NULLIF(RTRIM(SUBSTR(s, i, {size}), '.,'), '') AS run"

    def fits(text: str, shapes: list[str]) -> str:
        return "(" + " OR ".join(f"{text} GLOB '{shape}'" for shape in shapes) + ")"

    number = first_number_sql("s", "head", "run", fits, "CAST({text} AS REAL)")
    return f"(SELECT {number} FROM (SELECT {parts} FROM ({found})))"


def _lower_ascii(name: str) -> bytes:
    return name.encode(errors="replace").lower()


_REGEXP_EXTRACT = {"regexpsubstr": "REGEXP_EXTRACT({this}, {expression})"}
_FROM_WORDS = "CASE LOWER({text}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"

_DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    tested=True,
    fold=_lower_ascii,
    stop="CASE WHEN {when} THEN ERROR({quoting}) ELSE TRUE END",
    extremes_skip_nulls=True,
    boolean="{x}",
    contains="REGEXP_MATCHES({x}, {pattern})",
    not_text="TYPEOF({x}) ~ '[A-Z]*INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL.*|BOOLEAN'",
    decoded="CASE WHEN TYPEOF({x}) = 'BLOB' THEN DECODE(CAST({text} AS BLOB))"
    " WHEN TYPEOF({x}) IN ('DOUBLE', 'FLOAT') THEN REGEXP_REPLACE({text}, '[.]0$', '')"
    " ELSE {text} END",
    exact='({x} COLLATE "binary")',
    normalized="NFC_NORMALIZE({x})",
    words="UNNEST(LIST_DISTINCT(STRING_SPLIT_REGEX(TRANSLATE({x}, {capitals}, {letters}),"
    " {pattern})))",
    digest="SHA256({x})",
    seconds="EPOCH(CAST({x} AS TIMESTAMP))",
    instant="EPOCH(CAST({x} AS TIMESTAMPTZ))",
    in_zone="EPOCH(CAST({x} AS TIMESTAMPTZ) AT TIME ZONE {zone})",
    moment="TO_TIMESTAMP({x})",
    dated="TYPEOF({x}) ~ 'DATE|TIME.*'",
    zoned="TYPEOF({x}) LIKE '%ZONE'",
    lacks=frozenset(),
    operators={},
    # It refuses an infinite angle.
    functions=_REGEXP_EXTRACT
    | {
        "sin": "SIN(CASE WHEN ISFINITE({this}) THEN {this} END)",
        "cos": "COS(CASE WHEN ISFINITE({this}) THEN {this} END)",
    },
)

_POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    tested=True,
    fold=str,
    stops_at_overflow=True,
    extremes_skip_nulls=True,
    boolean=_FROM_WORDS,
    contains="{x} ~ {pattern}",
    not_text="PG_TYPEOF({x}) IN ('int2', 'int4', 'int8', 'float4', 'float8', 'numeric', 'bool')",
    # A cast inside the CASE would be tried on any constant, whatever its type.
    decoded="COALESCE(CONVERT_FROM(CAST(CASE WHEN PG_TYPEOF({x}) = 'bytea'::REGTYPE THEN {text} END"
    " AS BYTEA), 'UTF8'), {text})",
    exact='({x} COLLATE "C")',
    # It refuses to normalize in a single-byte encoding, which has nothing to compose.
    normalized="CASE WHEN OCTET_LENGTH({x}) > LENGTH({x}) THEN NORMALIZE({x}) ELSE {x} END",
    words="UNNEST(ARRAY(SELECT DISTINCT REGEXP_SPLIT_TO_TABLE("
    "TRANSLATE({x}, {capitals}, {letters}), {pattern})))",
    digest="SHA256(CONVERT_TO({x}, 'UTF8'))",
    seconds="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMP))",
    instant="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ))",
    in_zone="EXTRACT(EPOCH FROM CAST({x} AS TIMESTAMPTZ) AT TIME ZONE {zone})",
    moment="TO_TIMESTAMP({x})",
    dated="PG_TYPEOF({x}) IN ('date', 'timestamp', 'timestamptz')",
    zoned="PG_TYPEOF({x}) = 'timestamptz'::REGTYPE",
    fence="OFFSET 0",
    lacks=frozenset(),
    operators={},
    functions={"regexpsubstr": "SUBSTRING({this} FROM {expression})"},
)

_SQLITE = Dialect(
    "sqlite",
    "SQLite",
    tested=True,
    fold=_lower_ascii,
    stop="JSON_EXTRACT('0', CASE WHEN {when} THEN {quoting} END) IS NULL",
    number="NULLIF({x}, '')",
    boolean="CASE LOWER({x}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE NULLIF({x}, '') END",
    # A cast reads the start of a text, and a comparison only a text that is wholly a number.
    no_number="{x} <> CAST({x} AS NUMERIC)",
    numeral="({x} = CAST({x} AS NUMERIC) AND LTRIM({x}, '+-') NOT GLOB '0[0-9]*')",
    contains="{x} GLOB {glob}",
    not_text="TYPEOF({x}) IN ('integer', 'real')",
    decoded="CASE WHEN TYPEOF({x}) = 'real' AND {x} = ROUND({x}) AND ABS({x}) < 9e15"
    " THEN CAST(CAST({x} AS INTEGER) AS TEXT) ELSE {text} END",
    exact="({x} COLLATE BINARY)",
    # A step for each letter, since it limits how deep calls may nest.
    composed="CASE WHEN {x} GLOB '*[' || {marks} || ']*' THEN ("
    "WITH RECURSIVE composing(done, spelt) AS (SELECT 0, {x} UNION ALL"
    " SELECT done + 1, REPLACE(spelt, RTRIM(SUBSTR({parts},"
    " 4 * done + 1, 4)), SUBSTR({letters}, done + 1, 1)) FROM composing"
    " WHERE done < LENGTH({letters}))"
    " SELECT spelt FROM composing WHERE done = LENGTH({letters})) ELSE {x} END",
    # It rounds to the millisecond, so the fraction of a second is read apart.
    seconds="((1e6 * STRFTIME('%s', SUBSTR({x}, 1, 19) || LTRIM(SUBSTR({x}, 20), '.0123456789'))"
    " + ROUND(1e6 * ('0' || SUBSTR({x}, 20, 7)))) / 1e6)",
    timestamp="{x}",
    utc_timestamp="({x} || '+00:00')",
    lenient_with_dates=True,
    # It reads 2021 as a Julian day, 10:30 as in the year 2000, and 30 February as in March.
    misread="DATE(SUBSTR({x}, 1, 10), '+0 days') IS NOT SUBSTR({x}, 1, 10)",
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
    stop="CASE WHEN {when} THEN RAISE_ERROR({quoting}) ELSE TRUE END",
    extremes_skip_nulls=True,
    boolean="{x}",
    no_number="{x} IS NOT NULL AND TRY_CAST({x} AS DOUBLE) IS NULL",
    contains="{x} RLIKE {pattern}",
    not_text="TYPEOF({x}) RLIKE 'int$|double|float|decimal|boolean'",
    composed="AGGREGATE(SEQUENCE(1, LENGTH({letters})), {x}, (spelt, i) ->"
    " REPLACE(spelt, RTRIM(SUBSTR({parts}, 4 * i - 3, 4)), SUBSTR({letters}, i, 1)))",
    words="EXPLODE(ARRAY_DISTINCT(SPLIT(TRANSLATE({x}, {capitals}, {letters}), {pattern})))",
    digest="SHA2({x}, 256)",
    seconds="CAST(CAST({x} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6))",
    instant="(UNIX_MICROS(CAST({x} AS TIMESTAMP_LTZ)) / 1e6)",
    in_zone="(UNIX_MICROS(FROM_UTC_TIMESTAMP(CAST({x} AS TIMESTAMP_LTZ), {zone})) / 1e6)",
    moment="TIMESTAMP_SECONDS({x})",
    timestamp="CAST({x} AS TIMESTAMP_NTZ)",
    utc_timestamp="CAST({x} || '+00:00' AS TIMESTAMP_LTZ)",
    dated="TYPEOF({x}) IN ('date', 'timestamp', 'timestamp_ntz')",
    zoned="TYPEOF({x}) = 'timestamp'",
    lenient_with_dates=True,
    lacks=frozenset(),
    operators=_calendar(
        "PART(DATE_FROM_UNIX_DATE(CAST(FLOOR({0} / 86400) AS INT)))",
        *("YEAR", "MONTH", "DAY", "DAYOFYEAR"),
    ),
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
    # The error quotes the expression, which RAND keeps from being computed in advance.
    stop="IF({when}, EXP(LENGTH({message}) + 710 + RAND()), 1)",
    holds_infinities=False,
    stops_at_overflow=True,
    boolean="{x}",
    no_number="COERCIBILITY({x}) < 5 AND CONVERT({x} USING utf8mb4)"
    " NOT REGEXP '^ *[-+]?([0-9]+[.]?|[.][0-9])[0-9]*([eE][-+]?[0-9]+)? *$'",
    contains="{x} REGEXP {pattern}",
    not_text="COERCIBILITY({x}) >= 5",  # which numbers and dates have
    text="{x}",
    # The one binary collation that MySQL and MariaDB share. It pads with spaces: see `level`.
    exact="(CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin)",
    seconds=_MYSQL_SECONDS,
    timestamp="CAST({x} AS DATETIME(6))",
    utc_timestamp="CAST({x} AS DATETIME(6))",
    dated="COERCIBILITY({x}) >= 5",
    zoneless="FALSE",
    lenient_with_dates=True,
    # A TIMESTAMP shows the session's clock, a DATETIME looks the same, and MariaDB skips offsets.
    unsure_of_zone=f"(ABS(NULLIF(UNIX_TIMESTAMP({{x}}), 0) - {_MYSQL_SECONDS}) > 1"
    " OR CAST({x} AS CHAR) REGEXP ':.*[-+]0?[1-9]|:.*[-+]00:?[1-9]')",
    longest=150_000,  # its stack overflows at some thousands of inline rows
    many_parts=False,  # MariaDB takes 64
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
    fold=str,
    stop="throwIf(ifNull({when}, 0), {message}) = 0",
    boolean="{x}",
    no_number="{x} IS NOT NULL AND {number} IS NULL",
    numeric_key="({x} + 0)",  # it joins by bits, in which -0 is not 0
    contains="match({x}, {pattern})",
    not_text="match(toTypeName({x}), '^([A-Za-z]+[(])*(U?Int[0-9]|Float|Decimal|Bool)')",
    # It writes a long double as digits alone.
    decoded="if(toTypeName({x}) LIKE '%Float%' AND length({text}) > 15, {text} || '.', {text})",
    normalized="normalizeUTF8NFC({x})",
    seconds="(toUnixTimestamp64Micro(toDateTime64(nullIf(toString({x}), ''), 6, 'UTC')) / 1e6)",
    instant="(toUnixTimestamp64Micro(toDateTime64({x}, 6, 'UTC')) / 1e6)",
    in_zone="(toUnixTimestamp64Micro(toDateTime64("
    "toString(toDateTime64({x}, 6, 'UTC'), {zone}), 6, 'UTC')) / 1e6)",
    timestamp="toDateTime64({x}, 6, 'UTC')",
    utc_timestamp="toDateTime64({x}, 6, 'UTC')",
    dated="toTypeName({x}) LIKE '%Date%'",
    zoneless="toTypeName({x}) NOT LIKE '%DateTime%'",
    # It reads 30 February as in March, and moves a year that it cannot hold.
    misread="NOT startsWith(toString({x}),"
    " ifNull(toString(toDate32OrNull(left(toString({x}), 10))), '?'))",
    longest=262_144,
    values=("VALUES({rows})", "c{n}"),
    lacks=Dialect.lacks | {"prefix"},  # it counts bytes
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


_BIGQUERY = Dialect(
    "bigquery",
    "BigQuery",
    unquotable=r"[\0\\`\n]",
    stop="IF({when}, ERROR({quoting}), TRUE)",
    boolean=_FROM_WORDS,
    partition="FORMAT('%.17g', {x})",
    contains="REGEXP_CONTAINS({x}, {pattern})",
    not_text="TYPEOF({x}) NOT IN ('STRING', 'BYTES')",
    exact="COLLATE({x}, '')",
    normalized="NORMALIZE({x})",
    seconds="(UNIX_MICROS(CAST({x} AS TIMESTAMP)) / 1e6)",
    in_zone="(UNIX_MICROS(TIMESTAMP(DATETIME(CAST({x} AS TIMESTAMP), {zone}))) / 1e6)",
    moment="TIMESTAMP_SECONDS(CAST({x} AS INT64))",
    timestamp="CAST({x} AS DATETIME)",
    utc_timestamp="CAST({x} AS TIMESTAMP)",
    longest=1_000_000,
)

_SNOWFLAKE_SECONDS = "(DATE_PART(EPOCH_MICROSECOND, CLOCK) / 1e6::FLOAT)"
_SNOWFLAKE = Dialect(
    "snowflake",
    "Snowflake",
    fold=str,
    capitalises=True,
    double="'{digits}'::FLOAT",
    boolean=_FROM_WORDS,
    contains="REGEXP_INSTR({x}, {pattern}) > 0",
    not_text="SYSTEM$TYPEOF({x}) NOT LIKE 'VARCHAR%'",
    exact="COLLATE({x}, '')",
    seconds=_SNOWFLAKE_SECONDS.replace("CLOCK", "CAST({x} AS TIMESTAMP_NTZ)"),
    instant=_SNOWFLAKE_SECONDS.replace("CLOCK", "CAST({x} AS TIMESTAMP_TZ)"),
    in_zone=_SNOWFLAKE_SECONDS.replace(
        "CLOCK", "CAST(CONVERT_TIMEZONE({zone}, CAST({x} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ)"
    ),
    moment="TO_TIMESTAMP_TZ(CAST({x} AS BIGINT), 0)",
    timestamp="CAST({x} AS TIMESTAMP_NTZ)",
    utc_timestamp="CAST({x} || ' +00:00' AS TIMESTAMP_TZ)",
    dated="SYSTEM$TYPEOF({x}) RLIKE '(DATE|TIME).*'",
    zoned="SYSTEM$TYPEOF({x}) RLIKE 'TIMESTAMP_L?TZ.*'",
    longest=1_000_000,
)

_REDSHIFT_SECONDS = "(DATEDIFF(MICROSECOND, '1970-01-01', CLOCK) / 1e6::FLOAT)"
_REDSHIFT = Dialect(
    "redshift",
    "Redshift",
    double="'{digits}'::FLOAT",
    contains="REGEXP_INSTR({x}, {pattern}) > 0",
    not_text="JSON_TYPEOF(CAST({x} AS SUPER)) <> 'string'",
    exact="COLLATE({x}, 'case_sensitive')",
    seconds=_REDSHIFT_SECONDS.replace("CLOCK", "CAST({x} AS TIMESTAMP)"),
    instant=_REDSHIFT_SECONDS.replace("CLOCK", "CAST({x} AS TIMESTAMPTZ) AT TIME ZONE 'UTC'"),
    in_zone=_REDSHIFT_SECONDS.replace("CLOCK", "CAST({x} AS TIMESTAMPTZ) AT TIME ZONE {zone}"),
    moment="((TIMESTAMP 'epoch' + CAST({x} AS BIGINT) * INTERVAL '1 second') AT TIME ZONE 'UTC')",
)

_TRINO_INSTANT = "CAST({x} AS TIMESTAMP(6) WITH TIME ZONE)"
_TRINO_SECONDS = "TO_UNIXTIME(WITH_TIMEZONE(CAST({x} AS TIMESTAMP(6)), 'UTC'))"
_TRINO = Dialect(
    "trino",
    "Trino",
    boolean=_FROM_WORDS,
    contains="REGEXP_LIKE({x}, {pattern})",
    not_text="REGEXP_LIKE(TYPEOF({x}), 'int$|integer|double|real|decimal|boolean')",
    normalized="NORMALIZE({x})",
    seconds=_TRINO_SECONDS,
    instant=f"TO_UNIXTIME({_TRINO_INSTANT})",
    in_zone=_TRINO_SECONDS.replace("{x}", f"AT_TIMEZONE({_TRINO_INSTANT}, {{zone}})"),
    moment="FROM_UNIXTIME({x})",
    timestamp="CAST({x} AS TIMESTAMP(6))",
    utc_timestamp="WITH_TIMEZONE(CAST({x} AS TIMESTAMP(6)), 'UTC')",
    dated="REGEXP_LIKE(TYPEOF({x}), '^(date|time)')",
    zoned="TYPEOF({x}) LIKE '%with time zone'",
    longest=1_000_000,
    functions=_REGEXP_EXTRACT,
)

_KNOWN = {
    "duckdb": _DUCKDB,
    "postgres": _POSTGRES,
    "sqlite": _SQLITE,
    "spark": _SPARK,
    "mysql": _MYSQL,
    "mariadb": replace(_MYSQL, title="MariaDB", longest=math.inf),
    "clickhouse": _CLICKHOUSE,
    "bigquery": _BIGQUERY,
    "snowflake": _SNOWFLAKE,
    "redshift": _REDSHIFT,
    "databricks": replace(_SPARK, name="databricks", title="Databricks", tested=False),
    **{name: replace(_TRINO, name=name) for name in ("trino", "athena", "dune")},
}


def dialect_named(name: str) -> Dialect:
    if (name := str(name)) in _KNOWN:
        return _KNOWN[name]
    if name and name in {each.value for each in Dialects}:
        raise FetchError(
            f"We know no query in {name} that would stop at a cell that it misreads. Choose "
            "another dialect, or export the plan as Python."
        )
    raise unknown("dialect", name, _KNOWN)
