"""What a live run of `detect` or `hunt` may have to say of its files."""

MESSAGES = {
    "truncated": (
        "{file} was truncated or replaced after row {rows:,}, and no rotated copy was found. "
        "Any records written between the two are lost."
    ),
    "replaced": (
        "{file} was replaced after row {rows:,}, and the old file is not in {folder}. Any records "
        "that it gained since are lost. Name the log itself, or a folder that holds its rotated "
        "files too."
    ),
    "damaged_file": lambda problem, rows: (
        f"{problem} " + (f"It was read up to row {rows:,}." if rows else "None of it was read.")
    ),
    "unfinished": "{file}: the last line has no end yet, so it is left for the next run.",
    "output_changed": (
        "{file} has changed since the last checkpoint, so its last lines may be repeated."
    ),
}
