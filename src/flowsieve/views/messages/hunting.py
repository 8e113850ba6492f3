"""A hunt's reasons and notes. A reason is named for its term, and gets its finding's figures."""

from collections.abc import Callable
from typing import Any

from flowsieve.views.amounts import counted, listed, size, span

_SERVICES = {
    22: "SSH",
    23: "Telnet",
    135: "RPC",
    445: "SMB",
    3389: "RDP",
    5900: "VNC",
    5985: "WinRM",
}


def _even_gaps(**f: Any) -> str:
    what = "DNS look-up" if f.get("by_lookups") else "connection"
    begins = f"{counted(f['connections'], what)} to {f['target']}"
    if "log_interval" in f:
        return (
            f"{begins}, over and over; the log's steps of {span(f['log_interval'])} hide the gaps"
        )
    low, high = span(f["shortest_seconds"]), span(f["longest_seconds"])
    of_gaps = f"{f['even_gaps']:,} of {f['counted_gaps']:,} gaps"
    if f["is_pattern"]:
        return f"{begins}, {low} to {high} apart in a fixed pattern: {of_gaps} follow it"
    is_steady = f["longest_seconds"] <= 1.1 * f["shortest_seconds"]
    every = span(f["period_seconds"]) if is_steady or low == high else f"{low} to {high}"
    earlier = ", earlier days included" if f.get("earlier_contacts") else ""
    return f"{begins}, one every {every}: {of_gaps} are that even{earlier}"


def _hours_connected(**f: Any) -> str:
    connected = f"connected to {f['target']} for {span(f['hours_connected'] * 3600)}"
    if f["session_count"] > 1:
        connected += (
            f" in {f['session_count']:,} sessions, the longest {span(f['longest_hours'] * 3600)}"
        )
    return connected + ("; still open" if f["still_open"] else "")


def _login_attempts(**f: Any) -> str:
    where = f["target"] or counted(f["peer_count"], "host")
    return (
        f"{f['attempts']:,} short sessions of like size to port {f['port']} on {where}, "
        f"up to {f['busiest_hour']:,} in an hour"
    )


def _flood_rate(**f: Any) -> str:
    whom = f["target"] or counted(f["victims"], "target")
    whom += f" from {f['sources']:,} outsiders" if f["sources"] > 1 else ""
    if f["by_connections"]:
        rate = counted(f["connection_rate"], "connection")
        return f"up to {rate} a second at {whom}, {f['connections']:,} in all"
    return (
        f"up to {counted(f['packet_rate'], 'packet')} a second at {whom}; "
        f"{f['packets_sent']:,} packets got {f['packets_received']:,} back"
    )


def _signature(**f: Any) -> str:
    first, *others = f["signatures"]
    more = f", and {counted(len(others), 'other signature')}" if others else ""
    outside = " from outside" if f["from_outside"] else ""
    matches = counted(f["matches"], "Suricata alert")
    return f'{matches}{outside}: "{first}" (priority {f["priority"]}){more}'


def _local(how: str) -> Callable[..., str]:
    def word(count: int, examples: list[str]) -> str:
        more = f" and {count - len(examples):,} more" if count > len(examples) else ""
        return f"Took {', '.join(examples)}{more} for local, {how}. If that is wrong, give --local."

    return word


MESSAGES: dict[str, Any] = {
    "even_gaps": _even_gaps,
    "kept_up": lambda **f: f"it kept this up for {span(f['kept_up_seconds'])}",
    "steady_size": lambda **f: (
        f"{f['same_size_share']:.0%} of them send about {size(f['usual_bytes'])}"
    ),
    "many_connections": "that is more connections than a person or an update check would make",
    "retries": "{failed:,} of them were unanswered or refused, and it kept trying",
    "keep_alive": "but these look like the keep-alives of one idle connection",
    "by_lookups": "but it only looked the name up, and never connected",
    "updater": "but a desktop's updaters poll just so, and these logs have no names to tell by",
    "hours_connected": _hours_connected,
    "reconnects": "it tried again through {failed:,} failed attempts",
    "outside_login": "an outsider holds this session on a login service",
    "unseen_start": "but its start was not seen, so its name and protocol are unknown",
    "push_channel": "but this is the port of mail, a push service or a VPN",
    "subdomain_bytes": lambda **f: (
        f"{f['questions']:,} DNS questions for about {f['subdomains']:,} names under "
        f"{f['target']}, which carry about {size(f['carried_bytes'])}"
    ),
    "long_subdomains": "the part before the domain is {mean_length:.0f} characters long on average",
    "bulky_records": "{bulky_share:.0%} ask for records with room for data, such as TXT or NULL",
    "no_connection_follows": "no connection to that domain follows",
    "large_questions": (
        "{questions:,} DNS questions to {target} of {mean_bytes:.0f} bytes on average, about twice "
        "the usual; their names are not in the logs"
    ),
    "nonexistent_domains": lambda **f: (
        f"asked in vain for {f['nonexistent']:,} domains, such as {listed(f['examples'])}"
    ),
    "unlikely_names": "{unlikely_share:.0%} of them are spelled unlike real names",
    "targets_tried": lambda **f: (
        f"tried {counted(f['peer_count'], 'host')}"
        + (f" on {counted(f['port_count'], 'port')}" if f["port_count"] else " by ping")
    ),
    "mostly_failed": "{failed_share:.0%} of the {tried:,} tries were unanswered or refused",
    "scans_inside": "the targets are on the local network",
    "knocking": lambda **f: (
        f"is exposed to the internet: {counted(f['outsiders'], 'outsider')} tried "
        f"{counted(f['port_count'], 'port')} on it"
    ),
    "login_attempts": _login_attempts,
    "got_in": lambda **f: (
        f"a larger or longer session followed on {listed(f['entered'])}: it may have got in"
    ),
    "monitoring": "but they come by the clock, as a monitor's do",
    "administration": lambda **f: (
        f"used {listed(_SERVICES[port] for port in f['services'])} on {f['target']}, "
        + ("which no other host did" if f["clients"] == 1 else f"as {f['clients']:,} hosts did")
    ),
    "several_services": "several administration services in a row is how remote execution works",
    "pushed_data": lambda **f: f"it pushed {size(f['sent'])} to that host",
    "to_workstation": "the target is a workstation: it browses the web",
    "several_peers": "it did the same on {peer_count:,} hosts",
    "to_server": "but the target is a server or a domain controller",
    "from_server": "but it is a domain controller, which manages other hosts",
    "bytes_out": lambda **f: (
        f"sent {size(f['sent'])} to {f['target']} in {counted(f['connections'], 'connection')}"
    ),
    "one_way": lambda **f: f"only {size(f['received'])} came back",
    "call": "but it is a stream of small UDP packets, as a call is",
    "flood_rate": _flood_rate,
    "several_victims": "one target after another, as a bot does on command",
    "served": "but a local server answered them, as it does a busy application",
    "one_stream": "but it is one long stream, as a camera or a log shipper sends",
    "listed": lambda **f: (
        f"{counted(f['connections'], 'contact')} with {f['indicator']}, which is on your intel list"
    ),
    "listed_answered": "data went both ways",
    "signature": _signature,
    "several_signatures": "several different signatures matched",
    "flagged": "the model flagged {flagged:,} of its {connections:,} connections to {target}",
    "known_attack": "they are like those labelled {category} in its training",
    "inbound": "but it comes from outside, as any visitor to an exposed service does",
    "internal": "but the peer has a local address, and local services are often polled",
    "popular": "but {domain} is a popular domain",
    "provider_network": "but the address is in a large provider's own network",
    "unpopular": "{domain} is not among the popular domains",
    "rented": "{name} is on hosting that anyone can rent",
    "dynamic_dns": "the name comes from a dynamic DNS service",
    "unresolved_name": "it named {name}, which was never seen to resolve to this address",
    "no_name": lambda name="", **_: (
        f"it gave the address {name} in place of a server name"
        if name
        else "it went to a bare address, where this host's other connections have names"
    ),
    "before_names": "but it began before these logs' names do, so its own is unknown",
    "prevalent": "but {hosts:,} local hosts talk to this peer",
    "only_host": "no other of the {site_hosts:,} local hosts talks to this peer",
    "housekeeping": "but this is the port of time, names, ping or monitoring, regular by design",
    "rare_port": lambda port, port_hosts=1, **_: (
        f"port {port} is rare here: {counted(port_hosts, 'host uses', 'hosts use')} it"
    ),
    "wrong_service": "the sensor did not find the protocol that belongs on port {port}",
    "new_here": "the peer is new here: no host talked to it in {history_days:g} days of history",
    "new_for_host": "the peer is new to this host, after {history_days:g} days of history",
    "same_host": lambda beside, **_: f"the same host also shows: {', '.join(beside)}",
    "crowd": "the same with {peer_count:,} peers in all",
    "sampled": "the counts are estimates, from one packet in {one_in:,}",
    # Notes and warnings.
    "marked_local": _local("going by the sensor's marks"),
    "inferred_local": _local("going by where the traffic centres"),
    "no_local_hosts": "No address in these logs lies in the networks given with --local.",
    "no_replies": (
        "These logs hold no replies, as from a sensor that sees one direction. "
        "Scans and retries cannot be told from other traffic."
    ),
    "no_names": (
        "These logs hold no DNS, TLS or HTTP names. With them a hunt finds more, "
        "and raises fewer false alerts."
    ),
    "no_connections": "These logs hold only names. Scans, uploads and floods need a conn log.",
    "skipped": "{count:,} damaged rows were skipped, as in {file}, line {line}: {reason}.",
    "unused_indicators": "{count:,} indicators, such as file hashes, cannot show in connections.",
}
