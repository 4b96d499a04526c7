"""A drop-in trainer for PaddleOCR, with the components of the PP-OCR line."""
