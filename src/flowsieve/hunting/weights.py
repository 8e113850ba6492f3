"""Every weight of the ranking. A score is the sum of its terms: strength, 0 to 1, times weight."""

from flowsieve.alerting.alert import Severity

WEIGHTS = {
    # beacon
    "even_gaps": 32,
    "kept_up": 22,
    "steady_size": 5,
    "many_connections": 8,
    "retries": 6,
    "keep_alive": -22,
    "by_lookups": -12,
    "updater": -15,
    # long-connection; a push channel also weighs on a beacon
    "hours_connected": 52,
    "outside_login": 25,
    "unseen_start": -6,
    "reconnects": 5,
    "push_channel": -15,
    # dns-tunnel
    "subdomain_bytes": 45,
    "long_subdomains": 12,
    "bulky_records": 15,
    "no_connection_follows": 8,
    "large_questions": 58,
    # generated-domains
    "nonexistent_domains": 62,
    "unlikely_names": 18,
    # scan
    "targets_tried": 66,
    "mostly_failed": 10,
    "scans_inside": 8,
    "knocking": 25,
    # guessing
    "login_attempts": 62,
    "got_in": 25,
    "monitoring": -30,
    # lateral
    "administration": 32,
    "several_services": 18,
    "pushed_data": 12,
    "to_workstation": 18,
    "several_peers": 20,
    "to_server": -35,
    "from_server": -20,
    # upload; a call also weighs on a long connection
    "bytes_out": 48,
    "one_way": 10,
    "call": -25,
    # flood
    "flood_rate": 72,
    "several_victims": 10,
    "one_stream": -30,
    "served": -30,
    # intel, signature and unusual
    "listed": 70,
    "listed_answered": 20,
    "signature": 62,
    "several_signatures": 10,
    "flagged": 35,
    "known_attack": 25,
    # Context: direction
    "inbound": -12,
    "internal": -30,
    # Context: names and popularity
    "popular": -36,
    "provider_network": -18,
    "unpopular": 10,
    "rented": 8,
    "dynamic_dns": 10,
    "unresolved_name": 6,
    "no_name": 10,
    "before_names": -6,
    # Context: prevalence
    "prevalent": -45,
    "only_host": 4,
    # Context: port and service
    "housekeeping": -40,
    "rare_port": 10,
    "wrong_service": 8,
    # Context: history
    "new_here": 12,
    "new_for_host": 5,
    # Context: other findings
    "also": 12,
    "same_host": 8,
}

THRESHOLDS: dict[Severity, float] = {"low": 0, "medium": 50, "high": 70, "critical": 90}
"""The least score of each severity. A clear behaviour with no context scores a little over 50."""
