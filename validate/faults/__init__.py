"""Faults that are planted in a test build, to show that validation catches them."""
