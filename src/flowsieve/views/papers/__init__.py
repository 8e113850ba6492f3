"""Each paper's published figures beside those of `studies.papers`: a `present` per module."""
