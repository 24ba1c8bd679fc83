"""Watches: changes outside the board that become notices or cards."""
