"""The steps behind the commands, which are the methods of `Project`."""
