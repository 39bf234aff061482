"""Reads the exports of annotation programs, and writes the layouts that they import."""
