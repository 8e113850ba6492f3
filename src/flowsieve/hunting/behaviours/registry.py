"""Every behaviour. Where findings merge, the one listed first gives the alert its kind."""

from importlib import import_module

from flowsieve.hunting.findings import Behaviour

_MODULES = (
    "flood",
    "generated_domains",
    "dns_tunnel",
    "guessing",
    "scan",
    "intel",
    "lateral",
    "upload",
    "beacon",
    "long_connection",
    "signature",
    "unusual",
)
BEHAVIOURS: tuple[Behaviour, ...] = tuple(
    import_module(f"{__package__}.{name}").BEHAVIOUR for name in _MODULES
)
