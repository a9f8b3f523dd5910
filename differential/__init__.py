"""Links random programs through random edits with relto and with plain lld, and compares."""
