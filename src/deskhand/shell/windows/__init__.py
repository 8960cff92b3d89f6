"""Commands on Windows: PowerShell and cmd as the policy reads them, their output, and Job objects."""
