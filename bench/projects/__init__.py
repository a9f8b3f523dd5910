"""The programs that the benchmark links, one to a file."""
