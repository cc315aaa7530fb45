"""Keeps a settled search's summary in the journal, so that listing searches need not read their events."""

import msgspec

from skyd_daemon.store.journal import Journal
from skyd_daemon.store.snapshots import SnapshotKind
from skyd_protocol.records import Summary


async def keep(journal: Journal, summary: Summary) -> None:
    if summary.state.settled:
        body = msgspec.json.encode(msgspec.structs.replace(summary, viewers=0))
        await journal.keep_snapshot(summary.ref, SnapshotKind.SUMMARY, body)


async def kept(journal: Journal, ref: str) -> Summary | None:
    """Return the summary that was kept, unless the search has had an event since."""
    body = await journal.snapshot(ref, SnapshotKind.SUMMARY)
    if body is None:
        return None
    try:
        summary = msgspec.json.decode(body, type=Summary)
    except msgspec.DecodeError:
        return None
    return summary if summary.seq == await journal.last_seq(ref) else None
