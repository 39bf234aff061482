"""The command `shares`, which estimates how common each class is in the pool or in a file."""
