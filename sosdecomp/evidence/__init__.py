"""Certificates, their checks, and results whose status follows from them."""
