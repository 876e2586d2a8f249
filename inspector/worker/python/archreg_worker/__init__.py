"""The Python worker. It uses only the standard library of Python 3.9."""
