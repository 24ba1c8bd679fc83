"""A session, the orders for its supervisor, and the tools that its worker can call."""
