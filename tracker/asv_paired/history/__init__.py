"""Results by commit: the levels that their links give, and the changes in those."""
