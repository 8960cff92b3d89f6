"""Holds what every call passes through: validation, policy, approval, undo and the audit log."""
