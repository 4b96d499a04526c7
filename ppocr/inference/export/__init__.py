"""Writes a trained model in the formats that runtimes load. `targets.py` lists them."""
