"""The version of a home's layout and records. It stands alone, since every command asks."""

FORMAT = 1
