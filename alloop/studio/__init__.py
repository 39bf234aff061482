"""Label Studio itself: the local server, and a client for that or any other."""
