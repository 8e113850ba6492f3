"""Building a sensor's conn, dns, ssl and http logs out of simulated traffic."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from flowsieve.studies.simulate import HEADER_BYTES, write_zeek_log

RESOLVER = "10.0.0.2"
_SERVICES = {22: "ssh", 53: "dns", 80: "http", 88: "krb", 123: "ntp", 443: "ssl", 445: "smb"}
_SEGMENT_BYTES = 1_400
_ENDS = ("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")


class SimulatedLogs:
    """Each argument of its methods is one value, or an array with a value for each time."""

    def __init__(self, start: float = 0, seed: Any = 0) -> None:
        """Times are in seconds after `start`."""
        self.start = start
        self.random = np.random.default_rng(seed)
        self._logs: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._count = 0

    def connect(
        self,
        times: Any,
        host: Any,
        peer: Any,
        port: Any = 443,
        *,
        name: Any = None,
        resolved: bool = True,
        proto: str = "tcp",
        sent: Any = 900,
        received: Any = 4_000,
        seconds: Any = 0.5,
        state: Any = "SF",
        **columns: Any,
    ) -> pl.DataFrame:
        """With a `name`, also its handshake or request, and its look-up if it is `resolved`.

        `columns` replace those of the conn log, under Zeek's names.
        """
        rows = self._rows(
            times,
            **{"id.orig_h": host, "id.resp_h": peer, "id.resp_p": port},
            sent=sent,
            received=received,
            duration=seconds,
            conn_state=state,
            name=name,
        )
        has_data = ~pl.col("conn_state").is_in(["S0", "REJ"])
        is_tcp = proto == "tcp"
        sent = (pl.col("sent") * (has_data | (not is_tcp))).cast(pl.Int64)
        received = (pl.col("received") * has_data).cast(pl.Int64)
        packets = [
            1 + own // _SEGMENT_BYTES + (has_data & is_tcp) * (4 + other // (2 * _SEGMENT_BYTES))
            for own, other in ((sent, received), (received, sent))
        ]
        packets[1] = packets[1] * (pl.col("conn_state") != "S0")
        header = HEADER_BYTES.get(proto, HEADER_BYTES["udp"])
        connections = rows.select(
            *_ENDS,
            proto=pl.lit(proto),
            service=pl.when(has_data).then(
                pl.col("id.resp_p").replace_strict(_SERVICES, default=None)
            ),
            duration=pl.col("duration").cast(pl.Float64),
            orig_bytes=sent,
            resp_bytes=received,
            conn_state="conn_state",
            orig_pkts=packets[0],
            orig_ip_bytes=sent + packets[0] * header,
            resp_pkts=packets[1],
            resp_ip_bytes=received + packets[1] * header,
        )
        replaced = [
            pl.lit(value).cast(connections.schema[key]).alias(key) for key, value in columns.items()
        ]
        self._logs["conn"].append(connections.with_columns(replaced))
        if name is not None:
            is_plain = pl.col("id.resp_p") == 80
            self._logs["ssl"].append(rows.filter(~is_plain).select(*_ENDS, server_name="name"))
            self._logs["http"].append(
                rows.filter(is_plain).select(*_ENDS, method=pl.lit("GET"), host="name")
            )
            if resolved:
                self.ask(np.asarray(times) - 0.05, host, name, answers=peer)
        return rows

    def ask(
        self,
        times: Any,
        host: Any,
        name: Any,
        type: Any = "A",
        status: Any = "NOERROR",
        answers: Any = None,
        resolver: str = RESOLVER,
    ) -> None:
        """A DNS question and its answer, in the dns log and the conn log."""
        asked = self._rows(times, query=name, qtype_name=type, rcode_name=status, answers=answers)
        length = asked["query"].str.len_bytes().to_numpy()
        rows = self.connect(
            times,
            host,
            resolver,
            53,
            proto="udp",
            sent=length + 18,
            received=length + 60,
            seconds=0.02,
        )
        details = asked.select(
            "query", "qtype_name", "rcode_name", pl.col("answers").cast(pl.String)
        )
        self._logs["dns"].append(rows.select(*_ENDS, proto=pl.lit("udp")).hstack(details))

    def tables(self) -> dict[str, pl.DataFrame]:
        """Each log that has rows, in the order in which Zeek would write them."""
        written = {"conn": pl.col("ts") + pl.col("duration")}
        joined = {
            name: pl.concat(parts, how="vertical_relaxed") for name, parts in self._logs.items()
        }
        return {
            name: rows.sort(written.get(name, "ts"), "uid")
            for name, rows in joined.items()
            if rows.height
        }

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables().items():
            write_zeek_log(table, folder / f"{name}.log", name)
        return folder

    def _rows(self, times: Any, **columns: Any) -> pl.DataFrame:
        starts = np.atleast_1d(np.asarray(times, float))
        numbers = pl.int_range(self._count, self._count + len(starts))
        self._count += len(starts)
        given = {
            name: pl.Series(value) if isinstance(value, np.ndarray | list) else pl.lit(value)
            for name, value in columns.items()
        }
        return pl.DataFrame({"ts": (self.start + starts).round(6)}).with_columns(
            pl.Series("id.orig_p", self.random.integers(32_768, 61_000, len(starts))),
            uid=pl.format(f"Sim{int(self.start // 86_400)}x{{}}", numbers),
            **given,
        )
