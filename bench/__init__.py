"""The benchmark and the demo: relto and lld, in turn, on the same links."""
