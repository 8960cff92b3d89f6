"""Sets deskhand up, checks the set-up, and removes it again."""
