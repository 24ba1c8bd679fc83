"""Handles what the operator sends in a chat: commands, replies and conversations with an agent."""
