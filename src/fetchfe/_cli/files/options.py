"""What a user can say about a data file."""

from fetchfe._cli.flags import Flags, flag
from fetchfe._errors import FetchError, unknown

READING = "Reading the file"
DECIMAL_MARKS = (".", ",")


class ReadOptions(Flags, panel=READING):
    """Flags, and also keys of the tables file."""

    delimiter: str | None = flag("CHARACTER", "One character, or tab; else inferred.")
    decimal: str | None = flag("MARK", "The decimal mark, . or , ; else inferred.")
    encoding: str = flag("NAME", "Such as cp1252 or utf-16.", default="utf-8")
    skip_rows: int | None = flag("N", "Lines above the header; else inferred.", min=0)
    header_rows: int = flag("N", "2 skips a row of units under the names.", default=1, min=1)
    skip_footer: int | None = flag("N", "Rows of totals or notes at the end.", min=0)
    sheet: str | None = flag("NAME", "The Excel sheet; else the first.")
    missing: list[str] = flag(
        "TEXT", "A cell that means missing, such as -999. Repeatable.", default=()
    )

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            self.delimiter = "\t"
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise FetchError(f"--delimiter takes one character or 'tab', not {self.delimiter!r}.")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise unknown("decimal mark", self.decimal, DECIMAL_MARKS)
        if min(self.skip_rows or 0, self.skip_footer or 0, self.header_rows - 1) < 0:
            raise FetchError("skip_rows and skip_footer start at 0, and header_rows at 1.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise unknown("encoding", self.encoding, ["utf-8", "utf-16", "cp1252"]) from None
