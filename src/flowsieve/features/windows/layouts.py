"""The columns of KDD99 and Kyoto 2006+ that a connection log can supply."""

import math
from dataclasses import dataclass, field

import polars as pl

from flowsieve.features.windows.clock import LEAP
from flowsieve.features.windows.defaults import COUNT, PAIR, TARGET, WINDOWS
from flowsieve.features.windows.definition import Span, Statistic, Window
from flowsieve.features.windows.kdd_services import kdd_service
from flowsieve.records.connections import FAMILY
from flowsieve.records.schema import Role


@dataclass(frozen=True, eq=False)
class Layout:
    windows: tuple[Window, ...]
    basics: dict[str, tuple[Role, pl.Expr]] = field(default_factory=dict)
    """Columns made from a connection alone. They replace those of the same name."""
    decimals: int | None = None
    """To which the data set's shares are rounded."""
    leap: float = LEAP
    """The clock's. Spans of seconds need a smaller one, or a wild time would hold them open."""


def _payload(name: str) -> tuple[Role, pl.Expr]:
    """Zeek leaves a lone packet's payload unset, where both data sets have 0."""
    lone = pl.col(name).is_null() & (pl.col("duration") == 0)
    return Role.NUMBER, pl.when(lone).then(0.0).otherwise(pl.col(name))


SERVICE = ("service",)
SYN_ERRORS = Statistic("share", "syn_error")
REJ_ERRORS = Statistic("share", "rej_error")
SAME_SERVICE = Statistic("same", "service")
SERVICE_VARIETY = Statistic("variety", "service")
TARGET_VARIETY = Statistic("variety", "target")

_STATE = pl.col("conn_state").str.to_lowercase()
_TO_ITSELF = (pl.col("id.orig_h") == pl.col("id.resp_h")) & (
    pl.col("id.orig_p") == pl.col("id.resp_p")
)

_RECENT, _LAST_255 = Span(2), Span(math.inf, records=255)
_KDD_COUNT = Statistic("count", ceiling=511)
KDD = Layout(
    basics={
        "duration": (Role.NUMBER, pl.col("duration").floor()),
        "protocol_type": (Role.CATEGORY, pl.col("proto")),
        "service": (Role.CATEGORY, kdd_service()),
        "flag": (
            Role.CATEGORY,
            pl.when(pl.col("proto") == "tcp").then(_STATE).otherwise(pl.lit("sf")),
        ),
        "src_bytes": _payload("orig_bytes"),
        "dst_bytes": _payload("resp_bytes"),
        "land": (Role.NUMBER, _TO_ITSELF.cast(pl.Int8)),
    },
    windows=(
        Window("count", TARGET, _RECENT, _KDD_COUNT),
        Window("srv_count", SERVICE, _RECENT, _KDD_COUNT),
        Window("serror_rate", TARGET, _RECENT, SYN_ERRORS),
        Window("srv_serror_rate", SERVICE, _RECENT, SYN_ERRORS),
        Window("rerror_rate", TARGET, _RECENT, REJ_ERRORS),
        Window("srv_rerror_rate", SERVICE, _RECENT, REJ_ERRORS),
        Window("same_srv_rate", TARGET, _RECENT, SAME_SERVICE),
        Window("diff_srv_rate", TARGET, _RECENT, SERVICE_VARIETY),
        Window("srv_diff_host_rate", SERVICE, _RECENT, TARGET_VARIETY),
        Window("dst_host_count", TARGET, _LAST_255, COUNT),
        Window("dst_host_srv_count", SERVICE, _LAST_255, COUNT),
        Window("dst_host_same_srv_rate", TARGET, _LAST_255, SAME_SERVICE),
        Window("dst_host_diff_srv_rate", TARGET, _LAST_255, SERVICE_VARIETY),
        Window("dst_host_same_src_port_rate", TARGET, _LAST_255, Statistic("same", "source_port")),
        Window("dst_host_srv_diff_host_rate", SERVICE, _LAST_255, TARGET_VARIETY),
        Window("dst_host_serror_rate", TARGET, _LAST_255, SYN_ERRORS),
        Window("dst_host_srv_serror_rate", SERVICE, _LAST_255, SYN_ERRORS),
        Window("dst_host_rerror_rate", TARGET, _LAST_255, REJ_ERRORS),
        Window("dst_host_srv_rerror_rate", SERVICE, _LAST_255, REJ_ERRORS),
    ),
    decimals=2,
    leap=60,
)

# Kyoto never counts a connection in its own window.
_BEFORE, _LAST_100 = Span(2, current=False), Span(math.inf, current=False, latest=100)
_FROM_SOURCE = ("source",)
KYOTO = Layout(
    basics={
        "duration": (Role.NUMBER, pl.col("duration")),
        "service": (Role.CATEGORY, pl.col("service").fill_null("other")),
        "src_bytes": _payload("orig_bytes"),
        "dst_bytes": _payload("resp_bytes"),
        "flag": (Role.CATEGORY, _STATE),
        "dst_port": (Role.CATEGORY, pl.col("id.resp_p")),
        "protocol": (Role.CATEGORY, pl.col("proto")),
    },
    windows=(
        Window("count", PAIR, _BEFORE, COUNT),
        Window("same_srv_rate", PAIR, _BEFORE, SAME_SERVICE),
        Window("serror_rate", PAIR, _BEFORE, SYN_ERRORS),
        Window("srv_serror_rate", SERVICE, _BEFORE, SYN_ERRORS),
        Window("dst_host_count", TARGET, _LAST_100, Statistic("count", among=_FROM_SOURCE)),
        Window("dst_host_srv_count", TARGET, _LAST_100, Statistic("count", among=SERVICE)),
        Window(
            "dst_host_same_src_port_rate",
            TARGET,
            _LAST_100,
            Statistic("same", "source_port", _FROM_SOURCE),
        ),
        Window(
            "dst_host_serror_rate", TARGET, _LAST_100, Statistic("share", "syn_error", _FROM_SOURCE)
        ),
        Window(
            "dst_host_srv_serror_rate", TARGET, _LAST_100, Statistic("share", "syn_error", SERVICE)
        ),
    ),
    decimals=2,
    leap=60,
)

LAYOUTS = {FAMILY: Layout(WINDOWS), "kdd": KDD, "kyoto": KYOTO}
"""By the family of records that a model was trained on."""
