"""Arrays in, readings out: preprocessing, the runners, decoding and export."""
