"""Alerts, the allow list, and the grouping of flagged records."""
