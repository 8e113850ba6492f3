"""What is said about window features and extracted tables."""

MESSAGES = {
    "unsupplied": lambda columns: (
        f"Left out, as these records cannot supply them: {', '.join(columns)}."
    ),
}
