"""The Python API. Its functions import what they need, since every command loads this too."""
