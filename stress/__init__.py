"""Concurrent links of changing programs on one small cache, under kills, pruning and damage."""
