"""The `forge` pack: reads and deploys the servers and sites on Laravel Forge."""
