"""Drawn photos and crops, and the ways in which people copy them."""

import cv2
import numpy as np


def write(path, pixels):
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return str(path)


def line(text, seed):
    """A crop. Each seed is another photo of the print, with its own slant, blur and light."""
    random = np.random.default_rng(seed)
    pixels = np.full((40, 24 + 22 * len(text)), 200, np.uint8)
    for place, character in enumerate(text):
        origin = 10 + 22 * place + int(random.integers(-2, 3)), 30 + int(random.integers(-2, 3))
        cv2.putText(pixels, character, origin, cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.8, 1), 40, 2, cv2.LINE_AA)
    light = cv2.resize(random.normal(0, 12, (4, 10)), pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return cv2.GaussianBlur(np.clip(pixels + light, 0, 255).astype(np.uint8), (3, 3), 0)


def form(seed):
    """A page that differs from the other seeds' in one number."""
    pixels = np.full((400, 320), 215, np.uint8)
    rows = ["DELIVERY NOTE", "Acme Cable Ltd", "Dock 4, Gate 47", f"No. {seed * 7919 % 9000 + 1000}", "Signed by:"]
    for number, text in enumerate(rows):
        cv2.putText(pixels, text, (40, 80 + 60 * number), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 30, 2, cv2.LINE_AA)
    return pixels


def tilted(pixels, degrees):
    size = pixels.shape[1::-1]
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1), size)


def trimmed(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 12 : -height // 30, width // 40 : -width // 16]


EDITS = {
    "brighter": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.2, beta=20),
    "darker": lambda pixels: (255 * (pixels / 255) ** 1.6).astype(np.uint8),
    "on its side": lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    "upside down": lambda pixels: cv2.rotate(pixels, cv2.ROTATE_180),
    "tilted": lambda pixels: tilted(pixels, 2),
    "trimmed": trimmed,
    "larger": lambda pixels: cv2.resize(pixels, None, fx=1.7, fy=1.7),
    "all at once": lambda pixels: cv2.convertScaleAbs(trimmed(pixels)[::-1, ::-1], beta=25),
}
