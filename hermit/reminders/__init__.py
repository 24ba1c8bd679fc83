"""Keeps reminders: texts that Hermit sends to the operator at a set time, without a model."""
