"""Simulated pen marks."""

import cv2
import numpy as np

TRANSLUCENT = {
    "blue": (150, 170, 255),
    "pale blue": (190, 205, 250),
    "pink": (255, 150, 200),
    "green": (170, 235, 190),
    "violet": (190, 140, 240),
    "black": (160, 160, 160),
    "red": (255, 160, 160),
    "yellow": (255, 245, 140),
}
OPAQUE = {"black": (25, 25, 30), "green": (20, 130, 80), "pink": (255, 105, 180), "violet": (130, 40, 180)}


def stroke(shape, start, end, width_px):
    return cv2.line(np.zeros(shape[:2], np.uint8), start, end, 1, width_px) > 0


def disc(shape, centre, radius_px):
    return cv2.circle(np.zeros(shape[:2], np.uint8), centre, radius_px, 1, -1) > 0


def penned(rgb, mark, colour, *, opaque=False):
    """Lay ink with a soft edge on a picture. Translucent ink multiplies the light under it."""
    share = cv2.GaussianBlur(mark.astype(np.float32), (0, 0), 1.5)[..., None]
    inked = np.float32(colour) if opaque else rgb * (np.float32(colour) / 255)
    return np.rint(rgb * (1 - share) + inked * share).astype(np.uint8)
