"""Turns an inference model back into trainable weights.

The file's graph and the model's own are both reduced to *blocks* (`blocks`), the blocks are paired by their shapes and
connections (`matching`), and each of the model's is made to compute what the file's does (`affine`). What lies between
the blocks must be the same (`activations`). Names in the file play no part, and its graph is read, never run.
"""
