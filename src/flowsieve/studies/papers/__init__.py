"""Each paper run twice, by its own protocol and by a leak-free one: a `run` per module."""
