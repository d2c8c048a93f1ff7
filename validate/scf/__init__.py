"""The tests of tercet-scf, and the scripts that compare it with other programs."""
