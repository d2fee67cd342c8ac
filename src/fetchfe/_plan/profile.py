"""What the training rows looked like, so that later rows can be compared with them."""

from typing import TYPE_CHECKING

import msgspec

from fetchfe._expr.computing import Fitter

if TYPE_CHECKING:
    from fetchfe._plan.contents import Contents


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def narrowed(self, contents: "Contents") -> "Profile":
        """Without what the plan, once edited, no longer reads or returns."""
        return self


def profile_of(contents: "Contents", fitter: Fitter) -> Profile:
    return Profile()
