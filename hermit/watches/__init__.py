"""Commands and paths whose changes become notices or cards."""
