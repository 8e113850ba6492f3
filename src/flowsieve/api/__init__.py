"""The public functions: each runs the layers below, and has the views word what they found."""
