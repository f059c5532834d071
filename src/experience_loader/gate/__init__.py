"""Facts, checks, verdicts, guard and ledger: pure functions of a library and a list of events."""
