"""What a user can say about a data file."""

import codecs

import msgspec

from fetchfe._errors import FetchError, unknown

DECIMAL_MARKS = (".", ",")


class ReadOptions(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """None leaves a setting to be inferred."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    header_rows: int = 1
    skip_footer: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", r"\t"):
            self.delimiter = "\t"
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise FetchError(f"--delimiter takes one character or 'tab', not {self.delimiter!r}.")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise unknown("decimal mark", self.decimal, DECIMAL_MARKS)
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise unknown("encoding", self.encoding, ["utf-8", "utf-16", "cp1252"]) from None

    @property
    def codec(self) -> str:
        """Python's name for the encoding. UTF-8 may start with a byte-order mark."""
        return "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
