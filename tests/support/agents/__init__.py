"""Support for running the real agent CLIs against scripted stand-ins for their models' APIs."""
