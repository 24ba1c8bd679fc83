"""Reaching the operator, and hearing them: Telegram, Discord, push and the terminal."""
