"""Where the reader is on the page. All of it is in the address, so that any view can be bookmarked."""

from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import msgspec

Order = Literal["lineage", "best", "newest", "islands"]
Axis = Literal["attempts", "cost", "tokens", "front"]
Tab = Literal["diff", "evidence", "source", "prompt", "reply"]


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    ref: str = ""
    """Empty for the list of searches."""
    candidate: str = ""
    """Empty to follow the best."""
    against: str = ""
    """The candidate that it is compared with."""
    tab: Tab = "diff"
    order: Order = "lineage"
    axis: Axis = "attempts"
    page: Annotated[int, msgspec.Meta(ge=0)] = 0
    """It counts from 1. With 0, the page is the one that the candidate is on."""

    def link(self, **changes: Any) -> str:
        return "/?" + urlencode(msgspec.to_builtins(msgspec.structs.replace(self, **changes)))
