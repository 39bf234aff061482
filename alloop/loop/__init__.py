"""The steps behind `Project`'s verbs, a file for each."""
