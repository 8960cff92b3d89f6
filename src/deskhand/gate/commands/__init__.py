"""Runs shell commands under the policy. `runner` starts them, and `sandbox_plan` says what they may touch."""
