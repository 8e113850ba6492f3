"""A file for each thing that a hunt looks for."""
