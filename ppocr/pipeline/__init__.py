"""From labelled photos to a detector and a recogniser that run in `paddleocr`. `job.py` has the steps in order."""
