"""The Discord bot. Importing its transport imports discord.py, which is an extra."""
