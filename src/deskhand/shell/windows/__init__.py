"""Parses PowerShell and cmd for the policy, and starts and contains programs on Windows."""
