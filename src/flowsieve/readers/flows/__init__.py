"""Flow logs of routers and clouds, paired into connections."""
