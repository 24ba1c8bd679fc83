"""The iMessage channel, which drives Messages on a Mac through the program `imsg`."""
