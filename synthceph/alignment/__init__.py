"""Bringing one scan onto another, or into the standard pose."""
