"""`alerts`: a detector's flagged records, grouped."""

from flowsieve.monitor.monitor import alerts

__all__ = ["alerts"]
