"""The benchmarks that `make bench` runs. They are not part of the wheel."""
