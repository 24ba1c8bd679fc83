"""What Hermit sends to the operator, and the routes by which it is delivered."""
