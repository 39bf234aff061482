"""What the labels in a user's file add to the log: votes, corrections, or nothing."""
