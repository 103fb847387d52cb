"""Recurrent cells, the networks that are built on them, and frozen pretrained models."""
