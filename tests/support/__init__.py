"""Code and data that tests share: temporary homes, stand-in services, and builders of fixtures."""
