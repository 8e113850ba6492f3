"""Administration between two local hosts that are not a server and its client."""

import polars as pl

from flowsieve.hunting import ports
from flowsieve.hunting.activity import Activity
from flowsieve.hunting.findings import Behaviour, log_ramp, ramp, terms
from flowsieve.hunting.links import INTERNAL

MIN_BYTES = 4_000
"""More than a handshake and a refused login."""
PROGRAM_BYTES = 100_000_000
"""What is pushed to be run is smaller than this. More is someone copying files."""
SERVER_CLIENTS = 3
"""A service with this many clients is a server's."""


def find(activity: Activity) -> pl.DataFrame:
    site, port = activity.site, pl.col("port")
    used = activity.links.filter(
        pl.col("direction") == INTERNAL,
        port.is_in(ports.ADMINISTRATION),
        pl.col("proto") == "tcp",
        pl.col("exchanges") > 0,
    ).join(site.servers, on=["peer", "port"], how="left")
    controllers = site.servers.filter(port.is_in(ports.DIRECTORY))["peer"].implode()
    # File sharing is one service on two ports, as remote management is.
    service = port.replace({139: 445, 5986: 5985})
    found = (
        used.group_by("host", "target")
        .agg(
            pl.sum("sent", "received"),
            links="link",
            services=service.unique().sort(),
            # The rarest service decides: a file server's clients do not all open its desktop.
            clients=pl.col("clients").fill_null(1).min(),
            _is_windows=port.is_in(ports.WINDOWS_ADMINISTRATION).any(),
            _is_domain_traffic=port.is_in((135, 139, 445)).all(),
        )
        .filter(pl.col("sent") + pl.col("received") >= MIN_BYTES)
    )
    to_controller = pl.col("target").is_in(controllers) & pl.col("_is_domain_traffic")
    to_server = pl.max_horizontal(to_controller, ramp("clients", 1.5, SERVER_CLIENTS + 1))
    is_a_program = pl.col("sent").is_between(pl.col("received"), PROGRAM_BYTES)
    is_workstation = pl.col("target").is_in(site.workstations.implode())
    return found.with_columns(peer_count=(to_server < 0.5).sum().over("host")).with_columns(
        terms(
            administration=1,
            several_services=ramp(pl.col("services").list.len(), 1, 3),
            pushed_data=log_ramp("sent", 20_000, 400_000) * is_a_program,
            to_workstation=is_workstation * pl.when("_is_windows").then(1).otherwise(0.5),
            several_peers=ramp("peer_count", 1, 4),
            to_server=to_server,
            from_server=pl.col("host").is_in(controllers),
        )
    )


BEHAVIOUR = Behaviour("lateral", find, ("T1021",), ("history",))
