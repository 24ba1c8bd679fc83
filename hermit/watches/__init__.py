"""Runs watches, which turn changes in a command's output or in files into notices or cards."""
