"""Installs and runs packs: plug-ins that add profiles, routines, skills and commands."""
