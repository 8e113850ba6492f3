"""What a store, its outbox and a followed folder have to say."""

from typing import Any

from flowsieve.views.amounts import counted, span

MESSAGES: dict[str, Any] = {
    "not_delivered": lambda number, service, count: (
        f"Receiver {number} of --notify ({service}) did not take {counted(count, 'message')}, "
        "which will be sent again."
    ),
    "too_old": lambda count, seconds: (
        f"Left out {counted(count, 'record')} from before the {span(seconds)} that the store "
        "keeps. See --keep."
    ),
    "ahead": lambda count: (
        f"Not weighed: {counted(count, 'record')} dated long after the rest. Check the sensor's "
        "clock."
    ),
    "labelled": lambda attacks, unlabelled, normal: (
        f"From the marks: {attacks:,} attacks, {normal:,} normal, and {unlabelled:,} left without "
        "a label until their alerts are marked."
    ),
    "silent": lambda place, seconds: (
        f"Nothing new in {place} for {span(seconds)}: is the sensor running?"
    ),
    "resumed": "{place} has new records again.",
}
