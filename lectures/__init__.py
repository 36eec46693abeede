"""Lectures in jupytext percent format: each is a script, a notebook and a test."""
