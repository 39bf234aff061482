"""Writes prompts for a language model, and sends them to any OpenAI-compatible server."""
