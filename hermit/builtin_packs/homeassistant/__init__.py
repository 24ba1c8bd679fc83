"""The `homeassistant` pack: reads and controls a house through Home Assistant."""
