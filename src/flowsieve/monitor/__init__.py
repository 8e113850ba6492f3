"""Only what the demo still imports."""
