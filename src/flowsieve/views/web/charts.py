"""The pictures on the page of a host, a peer or a domain."""

from flowsieve.store.profiles import Profile
from flowsieve.views.hunt.pictures import Picture, hourly

_DRAWN = (
    ("channels", "connections", "connection"),
    ("channels", "sent", "bytes sent"),
    ("lookups", "requests", "look-up"),
    ("names", "requests", "web request"),
    ("channels", "received", "bytes received"),
)
MOST_DRAWN = 3


def activity(profile: Profile) -> list[Picture]:
    series = (
        (noun, {row["hour"] * 3_600: row[column] for row in profile.by_hour.get(table, ())})
        for table, column, noun in _DRAWN
    )
    hours = (profile.start, profile.end)
    drawn = [hourly(counts, noun, hours) for noun, counts in series if any(counts.values())]
    return drawn[:MOST_DRAWN]
