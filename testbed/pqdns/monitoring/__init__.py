"""What the service gives Prometheus: all its runs and the nightly history. And a Prometheus."""
