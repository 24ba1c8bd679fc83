"""The watcher: a home's background process, which commits saves and starts and ends sessions."""
