"""What is kept between runs: the history of a site, and the state of `detect`."""
