"""What annotation programs export."""
