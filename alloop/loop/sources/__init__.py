"""Weighs the sources' suggestions together with the model, for every task. See docs/suggestions.md."""
