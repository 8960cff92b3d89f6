"""The agent: a loop that asks a model, calls tools through the gate, and emits events."""
