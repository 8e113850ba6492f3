"""How the alerts of a hunt are shown and written."""
