"""Holds archreg's verdicts against real starts of the engines."""
