"""Runs shell commands under the policy. `runner` starts them, and `confinement` says what they may see."""
