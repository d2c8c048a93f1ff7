"""Tests of batch jobs, checkpoints, placement and run/validate, over all the programs."""
