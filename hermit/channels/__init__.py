"""Sends notices to the operator, and receives their messages: Telegram, Discord, push, terminal."""
