"""The tests of tercet-md and what they share."""
