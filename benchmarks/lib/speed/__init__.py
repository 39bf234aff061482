"""The parts of speed.py.

Each part returns rows of five values: the work, alloop's seconds, what it is compared with, the seconds of
that, and a note. The seconds of a peer that is not installed are NaN.
"""
