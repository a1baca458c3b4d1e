"""The element mathematics, written once for both devices."""
