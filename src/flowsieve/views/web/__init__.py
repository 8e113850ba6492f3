"""The triage page: a Flask application over a site store."""
