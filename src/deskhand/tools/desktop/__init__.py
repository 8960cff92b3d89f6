"""Tools that read and operate desktop programs."""
