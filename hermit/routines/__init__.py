"""What makes cards and notices by itself: routines, the heartbeat and watches."""
