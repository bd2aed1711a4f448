"""Reviewing and correcting results in a browser."""

from glandmap.viewer.server import Viewer

__all__ = ["Viewer"]
