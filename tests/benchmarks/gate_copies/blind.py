"""Broken copies that a model made without sight of the gate or its limits."""
